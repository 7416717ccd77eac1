"""The official MCP conformance suite, against nlpilot's own client."""

import os
import re
import subprocess
import sys

import pytest

from tests.support.mcp_sessions import BROWSER
from tests.support.real import loopback_only, node_path, npm

AUTH = """
    metadata-default metadata-var1 metadata-var2 metadata-var3 basic-cimd pre-registration resource-mismatch
    scope-from-www-authenticate scope-from-scopes-supported scope-omitted-when-undefined scope-step-up scope-retry-limit
    token-endpoint-auth-basic token-endpoint-auth-post token-endpoint-auth-none
    2025-03-26-oauth-metadata-backcompat 2025-03-26-oauth-endpoint-fallback
    offline-access-scope offline-access-not-supported
"""
SCENARIOS = ["initialize", "tools_call", "elicitation-sep1034-client-defaults", "sse-retry"]
SCENARIOS += [f"auth/{name}" for name in AUTH.split()]
# Extensions for programs that act with no person present, or through a company's identity provider.
NOT_INTERACTIVE = [
    "auth/client-credentials-jwt",
    "auth/client-credentials-basic",
    "auth/cross-app-access-complete-flow",
]


def conformance(request, *args):
    program = npm("mcp-conformance", "@modelcontextprotocol/conformance@0.1.16") / ".bin/conformance"
    env = {**os.environ, "PATH": node_path(), "BROWSER": BROWSER, "PYTHONPATH": str(request.config.rootpath)}
    # The suite's servers listen on every interface.
    return subprocess.run(
        loopback_only(program, *args), env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )


def test_every_client_scenario_is_accounted_for(request):
    listed = re.findall(r"- (\S+)", conformance(request, "list", "--client").stdout)
    assert sorted(listed) == sorted(SCENARIOS + NOT_INTERACTIVE)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_scenario_passes(request, scenario):
    command = f"{sys.executable} -m tests.support.mcp_conformance"
    done = conformance(request, "client", "--command", command, "--scenario", scenario, "--timeout", "90000")
    assert done.returncode == 0, done.stdout
    assert re.search(r"Passed: ([1-9]\d*)/\1, 0 failed, 0 warnings", done.stdout), done.stdout
