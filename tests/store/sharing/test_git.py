import subprocess
from pathlib import Path

from support.command import ragsnap
from support.snapshots import exchange, snapshot_of


def test_two_clones_record_on_two_branches_and_git_merges_the_union(
    here, monkeypatch, start, upstream
):
    def git(*arguments):
        identity = "-c", "user.name=test", "-c", "user.email=test@example.org"
        return subprocess.run(
            ["git", *identity, *arguments], capture_output=True, encoding="utf-8", check=True
        ).stdout

    def record(query):
        rig = start({"search": upstream.url}, snapshot=str(Path("web.ragsnap").absolute()))
        rig.post("/search/find", json={"query": query})
        rig.switch("replay")
        git("add", ".")
        git("commit", "-m", query)

    git("init", "-b", "main", "one")
    monkeypatch.chdir("one")
    ragsnap("snapshot", "git-setup")
    record("gemeinsam")
    git("clone", ".", "../two")
    record("Größe")
    monkeypatch.chdir("../two")
    ragsnap("snapshot", "git-setup")
    git("switch", "-c", "other")
    record("отпуск")
    added = [line for line in git("diff", "HEAD~").splitlines() if line.startswith('+{"upstream"')]
    assert len(added) == 1 and "отпуск" in added[0]
    git("pull", "--no-rebase", "--no-edit", "origin", "main")
    listed = ragsnap("snapshot", "requests", "web.ragsnap").out
    assert (
        all(query in listed for query in ("gemeinsam", "Größe", "отпуск"))
        and git("status", "--porcelain") == ""
    )


def test_a_conflict_names_the_sides_as_git_does_and_changes_nothing():
    ours, theirs = Path(".merge_file_a"), Path(".merge_file_b")
    snapshot_of(ours, exchange("q", b"1", at=1))
    snapshot_of(theirs, exchange("q", b"2", at=2))
    before = ours.read_bytes()
    refusal = ragsnap("snapshot", "git-merge", ours, theirs, status=1).err
    assert ": ours (1970" in refusal and ", theirs (1970" in refusal
    assert "git show :3:PATH" in refusal and "Decide with" not in refusal
    assert ours.read_bytes() == before
