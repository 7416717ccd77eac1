"""Every tool call passes here: it runs, is put to the user, or is refused."""

import shlex
from pathlib import Path

from msgspec.structs import replace

from nlpilot_tui.config import paths
from nlpilot_tui.config.settings import Settings
from nlpilot_tui.core.channel import Channel
from nlpilot_tui.core.errors import Denied
from nlpilot_tui.core.events import Notice
from nlpilot_tui.core.messages import Frozen, ToolCall
from nlpilot_tui.core.modes import Mode, Tier
from nlpilot_tui.core.questions import Approval, Decision
from nlpilot_tui.core.tool import Action, Grant
from nlpilot_tui.policy.always import always_rules
from nlpilot_tui.policy.audit import AuditLog
from nlpilot_tui.policy.protected import why_protected
from nlpilot_tui.policy.redaction import MARK, Redactor
from nlpilot_tui.policy.rules import Request, Rule, allows, denying, parse_rule, parse_rules
from nlpilot_tui.policy.saved import project_record, update_project_record
from nlpilot_tui.policy.verdict import Verdict
from nlpilot_tui.workspace.workspace import Workspace


class Denial(Frozen, frozen=True):
    title: str
    flag: str  # what would have allowed it


class Gate:
    def __init__(self, settings: Settings, workspace: Workspace, channel: Channel, redactor: Redactor) -> None:
        self.mode: Mode = settings.mode
        self.denials: list[Denial] = []  # what was refused while nobody could be asked
        self.allowed = parse_rules(settings.allow_tools)
        self.allowed += map(parse_rule, project_record(workspace.root).get("allow", ()))
        self.denied = parse_rules(settings.deny_tools)
        self._settings, self._workspace, self._channel, self._redactor = settings, workspace, channel, redactor
        self._audit = AuditLog()
        self._edited: set[tuple[str, str]] = set()  # commands that the user wrote into an approval, by call

    async def assess(self, action: Action) -> Verdict:
        """An action's tier and effects. Nobody is asked, and nothing is logged."""
        verdict = await self.assess_command(action.command) if action.command else self._assess_files(action)
        if action.tier > verdict.tier:
            return replace(verdict, tier=action.tier, reason=action.reason)
        return verdict if verdict.reason else replace(verdict, reason=action.reason)

    async def assess_command(self, command: str) -> Verdict:
        from nlpilot_tui.policy.shell.judge import judge

        return await judge(command, self._workspace)

    async def authorise(self, call: ToolCall, action: Action) -> Grant | str:
        """The terms on which the action may run, or the command that the user wants instead. Raises `Denied`."""
        request = Request(call.name, action, await self.assess(action), self._workspace.root)
        outcome, why = "cancelled", ""
        try:
            self._screen(request)
            answer, why = await self._decide(call, request)
            outcome = "allowed" if isinstance(answer, Grant) else "edited"
        except Denied as refusal:
            outcome, why = "denied", str(refusal)
            raise
        finally:
            self._log(request, outcome, why)
        for path in request.verdict.secrets:
            self._redactor.learn(path)
        return answer

    def remember(self, rules: list[Rule], *, for_project: bool = False) -> None:
        self.allowed += [rule for rule in rules if rule not in self.allowed]
        if for_project:
            update_project_record(
                self._workspace.root,
                lambda record: record.update(allow=sorted({*record.get("allow", ()), *map(str, rules)})),
            )

    def _assess_files(self, action: Action) -> Verdict:
        change = action.change
        seen = (*action.reads, change.path) if change and change.before is not None else action.reads
        secrets = tuple(filter(self._workspace.secrets.covers, dict.fromkeys(seen)))
        reason = f"{self._workspace.display(secrets[0])} may hold secrets." if secrets else ""
        if change is None:
            return Verdict(reason=reason, reads=action.reads, secrets=secrets)
        danger = why_protected(change.path, self._workspace)
        return Verdict(Tier.DANGEROUS if danger else Tier.CHANGING, danger or reason, seen, (change.path,), secrets)

    def _screen(self, request: Request) -> None:
        """Refuse what no answer could allow."""
        action, verdict = request.action, request.verdict
        if verdict.tier is Tier.BLOCKED:
            raise Denied(f"Blocked in every mode. {verdict.reason}")
        if rule := denying(self.denied, request):
            raise Denied(f"Denied by the user's rule {rule}.")
        if _adds_mark(request):
            raise Denied(f"Refused: {MARK} stands for a hidden secret and must not be written. Edit around it.")
        if outside := self._outside(action):
            advice = "The user can allow that with --add-dir or --allow-outside-cwd."
            raise self._refusal(request, f"{outside} is outside the workspace. {advice}", "--allow-outside-cwd")
        if self.mode == "ask" and (verdict.tier or action.command):
            advice = "Explain and give the commands instead; the user can switch to agent mode with /agent."
            raise self._refusal(request, f"Ask mode runs and changes nothing. {advice}", "--mode agent")
        if self.mode == "plan" and verdict.tier:
            advice = "Only read until the user approves the plan, or switches to agent mode."
            raise self._refusal(request, f"Plan mode changes nothing. {verdict.reason} {advice}", "--mode agent")
        if self._settings.dry_run and (verdict.tier or action.command or action.web):
            self._show_dry_run(request)
            raise Denied("Dry run: this was shown to the user and did not run. Go on as if it had.")

    async def _decide(self, call: ToolCall, request: Request) -> tuple[Grant | str, str]:
        """The answer, and who gave it."""
        action, verdict = request.action, request.verdict
        grant = Grant(read_only=not verdict.tier, change=action.change, env=verdict.env)
        if not (verdict.tier or verdict.secrets or action.web):
            return grant, "read-only"
        if self.mode == "autopilot":
            return grant, "autopilot"
        if verdict.tier is Tier.DANGEROUS:
            return await self._ask(call, request, grant), "the user"
        if allows(self.allowed, request):
            return grant, "a rule"
        if (call.id, action.command) in self._edited:
            return grant, "the user"
        return await self._ask(call, request, grant), "the user"

    async def _ask(self, call: ToolCall, request: Request, grant: Grant) -> Grant | str:
        action, verdict = request.action, request.verdict
        dangerous = verdict.tier is Tier.DANGEROUS
        rules = [] if dangerous else always_rules(request)
        if not self._channel.interactive:
            flag = f"--allow-tool {shlex.quote(','.join(map(str, rules)))}" if rules else "--allow-all-tools"
            raise self._refusal(request, f"Denied: this needs approval, and nobody can give it. {verdict.reason}", flag)
        approval = Approval(
            call,
            action.title,
            reason=verdict.reason,
            detail=action.detail,
            command=action.command if call.args.get("command") == action.command else "",
            always=", ".join(map(str, rules)),
            dangerous=dangerous,
        )
        decision = await self._channel.ask(approval) or Decision(False)
        if not decision.allow:
            raise Denied(f"The user denied this: {decision.reason}" if decision.reason else "The user denied this.")
        if approval.command and decision.command.strip() not in ("", approval.command.strip()):
            self._edited.add((call.id, decision.command))
            return decision.command
        if decision.remember and rules:
            self.remember(rules, for_project=decision.remember == "project")
        return grant

    def _outside(self, action: Action) -> Path | None:
        if self._settings.allow_outside_cwd:
            return None
        reads = [path for path in action.reads if not path.is_relative_to(paths.outputs_dir().resolve())]
        touched = [*reads, action.change.path] if action.change else reads
        return next((path for path in touched if not self._workspace.contains(path)), None)

    def _refusal(self, request: Request, text: str, flag: str) -> Denied:
        denial = Denial(self._redactor.keys(f"{request.tool}: {request.action.title}"), self._redactor.keys(flag))
        if not self._channel.interactive and denial not in self.denials:
            self.denials.append(denial)
        return Denied(" ".join(text.split()))

    def _show_dry_run(self, request: Request) -> None:
        self._channel.emit(Notice(f"Dry run, would run {request.tool}: {request.action.title}"))

    def _log(self, request: Request, outcome: str, why: str) -> None:
        self._audit.write(
            folder=str(request.root),
            mode=self.mode,
            tool=request.tool,
            subject=self._redactor.stored(request.action.command or request.action.title)[:2000],
            tier=request.verdict.tier.name.lower(),
            decision=outcome,
            why=self._redactor.stored(why),
        )


def _adds_mark(request: Request) -> bool:
    change = request.action.change
    if change:
        return change.after.count(MARK.encode()) > (change.before or b"").count(MARK.encode())
    return bool(request.verdict.tier) and MARK in request.action.command
