"""Runs the driver in bad conditions, in the current folder: hardship.py CHECK [STRIDE]."""

import bisect
import fcntl
import os
import resource
import subprocess
import sys
import zlib
from pathlib import Path

HERE = Path(__file__).resolve().parent
MODEL = str(HERE / "words.esp")
STRIDE = int(sys.argv[2]) if len(sys.argv) > 2 else 1
MIB = 1 << 20


def run(*arguments, limit=None):
    """Returns the status and standard error of a run that ended in order."""
    result = subprocess.run(
        ["espalier", *arguments],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=limit and (lambda: resource.setrlimit(limit[0], (limit[1], limit[1]))),
        check=False,
    )
    assert result.returncode in (0, 1), (arguments, limit, result)
    assert result.returncode == 0 or "error: " in result.stderr, (arguments, limit, result)
    return result.returncode, result.stderr


def refused(cause, *arguments, limit=None):
    status, errors = run(*arguments, limit=limit)
    assert status == 1 and cause in errors, (arguments, errors)


def fill_disk_midway(arguments, size):
    """Returns the errors of a run that may write only `size` bytes, once it has checked its room.

    It opens its log after that check, and prints into a full pipe before it saves.
    """
    results, full = os.pipe()
    os.write(full, bytes(fcntl.fcntl(full, fcntl.F_GETPIPE_SZ)))
    command = ["espalier", *arguments, "--log", "pipe"]
    with subprocess.Popen(command, stdout=full, stderr=subprocess.PIPE, text=True) as process:
        os.close(full)
        with open("pipe"), open(results, "rb") as output:
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, size))
            output.read()
        errors = process.stderr.read()
    assert process.returncode == 1, errors
    return errors


def full_disk():
    """A save that runs out of room, wherever it does, leaves the previous file and nothing else."""
    Path("trees.txt").write_text("(1 (0 a) (1 b))\n")
    train = ["train", MODEL, "trees.txt", "-o", "out/weights", "--resume", "--epochs"]
    Path("out").mkdir(exist_ok=True)
    assert run(*train, "1")[0] == 0
    before = Path("out/weights").read_bytes()
    sizes = range(0, len(before), 97 * STRIDE)
    os.mkfifo("pipe")
    for size in sizes:
        assert "out/weights: error: " in fill_disk_midway([*train, "2"], size)
        refused("out/weights: error: ", *train, "2", limit=(resource.RLIMIT_FSIZE, size))
        assert Path("out/weights").read_bytes() == before
        assert [path.name for path in Path("out").iterdir()] == ["weights"]
    os.remove("pipe")
    # A cache that cannot be written is passed over.
    os.environ["ESPALIER_CACHE_DIR"] = "cold"
    refused("out/weights: error: ", *train, "2", limit=(resource.RLIMIT_FSIZE, 0))
    refused("No space left", "train", MODEL, "trees.txt", "-o", "/dev/full")
    print(f"{len(sizes)} failed saves left the previous file whole")


def damaged_weights():
    """Cuts a file of the first format at each byte, and changes each byte of it."""
    Path("table.esp").write_text(
        "const N = 2\nvocab Word\nparam table: real[Word, N] = zeros()\n"
        "loss(word: Word) { sum(table[word]) }\n"
        "defaults { optimizer = sgd, momentum = 0.5, steps = 2 }\n"
    )
    Path("words.jsonl").write_text('{"word": "up"}\n{"word": "down"}\n')
    whole = (HERE / "format-1.safetensors").read_bytes()

    def resume(blob):
        Path("damaged").write_bytes(blob)
        return run("train", "table.esp", "words.jsonl", "-o", "damaged", "--resume")[0]

    assert resume(whole) == 0
    places, loaded = range(0, len(whole), STRIDE), 0
    for i in places:
        assert resume(whole[:i]) == 1, i
        for change in [0x01, 0x88]:
            loaded += resume(whole[:i] + bytes([whole[i] ^ change]) + whole[i + 1 :]) == 0
    print(f"{len(places)} cuts were refused; of {2 * len(places)} changes, {loaded} loaded")


def starts_within(mebibytes):
    """Whether the system can load the program at all."""
    command = ["sh", "-c", f"ulimit -v {mebibytes << 10}; espalier --version"]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def memory():
    """Under `ulimit -v`, from too little for the compiler to enough, a run ends in order."""
    os.environ["ESPALIER_CACHE_DIR"] = ""
    Path("deep.txt").write_text("(0 (1 a) " * 20_000 + "(1 b)" + ")" * 20_000)
    size = MIB * bisect.bisect_left(range(4096), True, key=starts_within)
    step, refusals = STRIDE * MIB / 8, 0
    arguments = ["grad", MODEL, "deep.txt", "-D", "H=100", "--threads", "2"]
    while True:
        status, errors = run(*arguments, limit=(resource.RLIMIT_AS, int(size)))
        if status == 0:
            break
        assert "memory" in errors or "cannot start 2 threads" in errors, (size, errors)
        refusals += 1
        size += step
        step *= 1 + STRIDE / 20
    assert refusals > 0
    print(f"{refusals} runs were refused for want of memory; {size / MIB:.0f} MiB was enough")


def oversize():
    """Files past each stated limit are refused, some within 1 GiB of address space."""
    small = (resource.RLIMIT_AS, 1024 * MIB)
    packer = zlib.compressobj(wbits=31)
    member = packer.compress(b" " * (64 * MIB)) + packer.flush()
    Path("bomb.gz").write_bytes(member * 33)
    refused("more than the limit of 2 GiB", "check", MODEL, "bomb.gz", limit=small)
    with Path("weights").open("wb") as file:
        file.write((200 * MIB).to_bytes(8, "little") + b"{")
        file.truncate(201 * MIB)
    refused("limit", "check", MODEL, "--weights", "weights", limit=small)
    Path("long.esp").write_text("#" * (5 * MIB))
    refused("the limit is 4194304", "check", "long.esp", limit=small)
    refused("error: ", "check", MODEL, "/dev/zero", limit=small)
    Path("record.txt").write_text("(0 " + "a" * (1025 * MIB) + ")")
    refused("limit", "check", MODEL, "record.txt")
    refused("memory", "check", MODEL, "record.txt", limit=small)
    Path("record.txt").unlink()
    print("6 oversized inputs were refused")


{check.__name__: check for check in [full_disk, damaged_weights, memory, oversize]}[sys.argv[1]]()
