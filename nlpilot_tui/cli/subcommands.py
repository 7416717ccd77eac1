"""Every subcommand: its function in this package, and its line in `--help`. Each loads only when it is used."""

SUBCOMMANDS = {
    "do": ("errand:do", "Run a shell errand step by step, with approval"),
    "login": ("providers:login", "Choose a provider, a key and a model"),
    "logout": ("providers:logout", "Remove the active provider's key"),
    "set": ("providers:set_key", "Save a provider's key or address"),
    "unset": ("providers:unset_key", "Remove a provider's key"),
    "keys": ("providers:keys", "List the keys, masked"),
    "use": ("providers:use", "Switch to a provider"),
    "provider": ("providers:provider", "Pick a provider from a list"),
    "model": ("providers:model", "Show or set the model"),
    "models": ("providers:models", "List models with their windows and prices"),
    "mode": ("config:mode", "Show or set the default mode"),
    "search-provider": ("search_provider:search_provider", "Show or set the web search service"),
    "config": ("config:config", "Show or change paths and settings"),
    "init": ("customise:init", "Write example instructions, an agent, a skill and hooks"),
    "trust": ("trust:trust", "Let this project's hooks, servers and settings take effect"),
    "skills": ("customise:skills", "List the skills"),
    "mcp": ("mcp:mcp", "List, add or remove MCP servers"),
    "sessions": ("sessions:sessions", "List, search, export, import or delete sessions"),
    "undo": ("undo:undo", "Revert the agent's latest change"),
    "history": ("history:history", "List the commands that were run"),
    "terrain": ("terrain:terrain", "Show what nlpilot knows about this project"),
    "scope": ("scope:scope", "Keep the hosts that you are authorised to scan"),
    "authorize-pentest": ("scope:authorize_pentest", "Switch on the security scanners"),
    "doctor": ("doctor:doctor", "Check the installation"),
    "update": ("update:update", "Upgrade from where nlpilot was installed"),
    "acp": ("acp:acp", "Serve the Agent Client Protocol to an editor"),
    "gateway": ("gateway:gateway", "Run and manage a team gateway"),
    "help": ("main:help_", "Show help for nlpilot or a command"),
}
ALIASES = {"setup": "login"}
# The rest refuse --dry-run, so that none can change something by overlooking it.
TAKE_DRY_RUN = ("TASK", "do", "acp", "update", "help")
