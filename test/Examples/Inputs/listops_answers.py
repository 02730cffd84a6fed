"""Evaluates each expression of a ListOps table on standard input, and counts the right answers."""

import sys


def evaluate(expression):
    stack = [[]]
    for token in expression.replace(")", " )").split():
        if token.startswith("("):
            stack.append([token[1:]])
        elif token != ")":
            stack[-1].append(int(token))
        else:
            name, *values = stack.pop()
            values.sort()
            median = (values[len(values) // 2] + values[(len(values) - 1) // 2]) // 2
            results = {"MIN": values[0], "MAX": values[-1], "MED": median, "SM": sum(values) % 10}
            stack[-1].append(results[name])
    ((answer,),) = stack
    return answer


rows = [line.split("\t") for line in sys.stdin.read().splitlines()[1:]]
right = sum(evaluate(expression) == int(answer) for answer, expression in rows)
print(f"{right} of {len(rows)} answers are right")
