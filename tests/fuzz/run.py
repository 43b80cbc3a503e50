"""Fuzzes one target: `run.py sse -max_total_time=180`. Or repeats a finding: `run.py sse FILE`."""

import logging
import sys
from contextlib import chdir
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["ragsnap"]):
    from targets import TARGETS

name, *arguments = sys.argv[1:]
target, folder = TARGETS[name], Path("build/fuzz", name).absolute()
corpus, words = folder / "corpus", folder / "words"
corpus.mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(target.seeds):
    (corpus / f"seed-{number}").write_bytes(seed.encode())
escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in target.words.split(" "))
words.write_text("".join(f'"{word}"\n' for word in escaped), encoding="ascii")

flags = [each for each in arguments if each.startswith("-")]
inputs = [str(Path(each).absolute()) for each in arguments if each not in flags] or [str(corpus)]
usual = [f"-dict={words}", f"-artifact_prefix={folder}/", "-max_len=1000", "-timeout=30"]
logging.disable()
atheris.Setup([name, *usual, *flags, *inputs], target.check)
with chdir(folder):
    atheris.Fuzz()
