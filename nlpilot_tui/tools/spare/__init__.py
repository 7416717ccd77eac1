"""Built-in tools that the model reaches through `find_tools`. A module is named after its tool."""
