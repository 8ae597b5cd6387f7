import pytest


@pytest.mark.parametrize(
    ("words", "expected"),
    [("ren", "render"), ("up --no-a", "--no-apply"), ("explain kubectl-f", "kubectl-fallback")],
)
def test_bash_completes(project, words, expected):
    project.write({"script": project.run("completion", "bash").out.encode()})
    last = len(words.split())
    ask = f"COMP_WORDS=(devloop {words}); COMP_CWORD={last}; _shtab_devloop; echo $COMPREPLY"
    assert project.call("bash", "-c", f". ./script; {ask}").out == f"{expected}\n"


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_the_other_shells_know_every_option(project, shell):
    script = project.run("completion", shell).out
    assert all(word in script for word in ("setters", "marker", "delete-data", "offline"))
