"""Condense what real build and test tools print, with the failure early, in the middle and late."""

import subprocess
import sys
from pathlib import Path

import pytest

from nlpilot_tui.agent.context.condense import condense
from tests.support import real

CASES = 200


def pytest_run(project, bad):
    body = (f"def test_error_case_{n}():\n    assert {n} == {4242 if n == bad else n}\n" for n in range(CASES))
    (project / "test_errors.py").write_text("".join(body))
    return [sys.executable, "-m", "pytest", "-v"], [
        f"assert {bad} == 4242",
        f"test_errors.py:{2 * bad + 2}",
        "1 failed",
    ]


def node_run(project, bad):
    body = (f"test('reports error {n}', () => assert.equal({n}, {4242 if n == bad else n}));\n" for n in range(CASES))
    (project / "a.test.js").write_text(
        "const test = require('node:test'), assert = require('assert');\n" + "".join(body)
    )
    return ["node", "--test", "--test-reporter=tap"], [
        f"not ok {bad + 1} - reports error {bad}",
        f"{bad} == 4242",
        "# fail 1",
    ]


def node_spec_run(project, bad):
    node_run(project, bad)
    return ["node", "--test", "--test-reporter=spec"], [f"reports error {bad}", f"{bad} == 4242"]


def tsc_run(project, bad):
    for n in range(CASES):
        (project / f"error_{n:03}.ts").write_text(f"export const a: number = {'`no`' if n == bad else n};\n")
    (project / "tsconfig.json").write_text("{}")
    tsc = real.npm("typescript", "typescript@5") / ".bin/tsc"
    return [tsc, "--noEmit", "--listFiles"], [f"error_{bad:03}.ts(1,14): error TS2322"]


def cargo_run(project, bad):
    (project / "src").mkdir()
    (project / "Cargo.toml").write_text('[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n')
    body = (f"#[test] fn error_{n:03}() {{ assert_eq!({n}, {4242 if n == bad else n}); }}\n" for n in range(CASES))
    (project / "src/lib.rs").write_text("".join(body))
    return [real.need("cargo"), "test", "--offline"], [
        f"error_{bad:03} ... FAILED",
        "right: 4242",
        f"src/lib.rs:{bad + 1}",
    ]


def gcc_run(project, bad):
    body = (f"int on_error_{n}(void) {{ int unused; return {'missing' if n == bad else n}; }}\n" for n in range(CASES))
    (project / "a.c").write_text("".join(body))
    return [real.need("gcc"), "-Wall", "-c", "a.c"], [f"a.c:{bad + 1}:", "undeclared"]


def make_run(project, bad):
    rules = (
        f"error_{n}.o:\n\ttrue -Werror -c error_{n}.c; {'cat absent.h' if n == bad else 'true'}\n" for n in range(CASES)
    )
    (project / "Makefile").write_text(f"all: {' '.join(f'error_{n}.o' for n in range(CASES))}\n{''.join(rules)}")
    return [real.need("make"), "-k"], ["absent.h: No such file", f"error_{bad}.o] Error 1"]


def maven_run(project, bad):
    """Offline, on Debian's copies of the plug-ins."""
    debian = Path("/usr/share/maven-repo")
    found = [
        next(debian.glob(f"org/apache/maven/plugins/maven-{name}-plugin/*"), None) for name in ("compiler", "surefire")
    ]
    if None in found:
        pytest.skip("needs libmaven-compiler-plugin-java, libsurefire-java and junit4")
    plugin = "org.apache.maven.plugins:{0.parent.name}:{0.name}:{1}".format
    goals = [plugin(found[0], "testCompile"), plugin(found[1], "test")]
    junit = "<groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version>"
    java = "<maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target>"
    (project / "pom.xml").write_text(
        "<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>a</artifactId><version>1</version>"
        f"<properties>{java}</properties><dependencies><dependency>{junit}</dependency></dependencies></project>"
    )
    (tests := project / "src/test/java").mkdir(parents=True)
    for n in range(CASES):
        check = f"org.junit.Assert.assertEquals({n}, {4242 if n == bad else n});"
        (tests / f"Error{n:03}Test.java").write_text(
            f"public class Error{n:03}Test {{ @org.junit.Test public void runs() {{ {check} }} }}"
        )
    return [real.need("mvn", "Maven"), "-B", "-o", f"-Dmaven.repo.local={debian}", *goals], [
        f"expected:<{bad}> but was:<4242>",
        f"Error{bad:03}Test",
        "BUILD FAILURE",
    ]


@pytest.mark.parametrize("bad", [2, CASES // 2, CASES - 2])
@pytest.mark.parametrize(
    "tool", [pytest_run, node_run, node_spec_run, tsc_run, cargo_run, gcc_run, make_run, maven_run]
)
def test_the_failure_survives(project, tool, bad):
    argv, wanted = tool(project, bad)
    env = {**real.INSTALL_ENV, "PATH": real.node_path()}
    done = subprocess.run(argv, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    short = condense(done.stdout, 4000)
    print(short)
    assert done.returncode and len(done.stdout) > 4000 >= len(short)
    assert [text for text in wanted if text not in short] == []
