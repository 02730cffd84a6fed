"""Checks the inner loop of each register tile in a model's assembly: MODEL CPU PRECISION."""

import re
import subprocess
import sys

model, cpu, precision = sys.argv[1:]
single = precision == "f32"
# A full-width multiply-add, the stack, and how many accumulators the largest tile must have.
x86 = r"vfmadd\d+p" + "ds"[single]
multiply_add, stack, largest = {
    "x86-64-v3": (x86 + r"\s.*%ymm\d+\s", r"\(%rsp\)", 12),
    "x86-64-v4": (x86 + r"\s.*%zmm\d+\s", r"\(%rsp\)", 24),
    "neoverse-n1": (r"fmla\s+v\d+\." + ("4s" if single else "2d"), r"\[sp\b", 24),
}[cpu]

command = ["espalier", "build", model, "--emit", "asm", "--cpu", cpu, "--precision", precision]
assembly = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
most = {"tile": 0, "outer_tile": 0}
for name, kind, body in re.findall(
    r"^((\w*tile)_\d+x\d+(?:_packing)?):(.*?)^\.Lfunc_end", assembly, re.M | re.S
):
    loops = re.findall(r"^(\.LBB\w+):((?:(?!^\.LBB).)*?)\s\1$", body, re.M | re.S)
    (loop,) = (code for _, code in loops if re.search("fmadd|fmla", code))
    count = len(re.findall(multiply_add, loop))
    assert count == len(re.findall(r"^\s+(vfmadd|fmla)", loop, re.M)), f"{name} is narrow:\n{loop}"
    assert not re.search(stack + "|Spill|Reload", loop), f"{name} spills:\n{loop}"
    most[kind] = max(most[kind], count)
assert min(most.values()) >= largest, most
