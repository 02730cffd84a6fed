// Finds the cycles of calls, and checks that each one moves one way in the
// tree.

#include "CallGraph.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SCCIterator.h"
#include "llvm/ADT/SetVector.h"

using espalier::frontend::Function;

template <>
struct llvm::GraphTraits<Function *> {
  using NodeRef = Function *;
  using ChildIteratorType = std::vector<Function *>::iterator;
  static NodeRef getEntryNode(NodeRef function) { return function; }
  // NOLINTBEGIN(readability-identifier-naming)
  static ChildIteratorType child_begin(NodeRef f) { return f->callees.begin(); }
  static ChildIteratorType child_end(NodeRef f) { return f->callees.end(); }
  // NOLINTEND(readability-identifier-naming)
};

namespace espalier::frontend {

static void refuseRecursiveHelper(const Function &function,
                                  const Functions &byName) {
  if (function.tree)
    return;
  for (const ExprSyntax *call : function.syntax->calls)
    if (llvm::is_contained(function.cycle, byName.lookup(call->text)))
      throw Error(call->at, "this call leads back to '", function.name(),
                  "', which is a helper; only a function whose first argument "
                  "is declared as a node may recurse");
}

/// Tarjan's order gives a component's callees first, so their flags are already
/// set.
static void inheritFlags(ArrayRef<Function *> component) {
  bool namesRoot = false, needsPerExample = false;
  for (const Function *function : component) {
    namesRoot |= function->namesRoot;
    needsPerExample |= function->needsPerExample;
    for (const Function *callee : function->callees) {
      namesRoot |= callee->namesRoot;
      needsPerExample |=
          callee->needsPerExample ||
          (callee->isRecursive() && callee->syntax->arguments.size() > 1 &&
           callee->cycle.data() != function->cycle.data());
    }
  }
  for (Function *function : component) {
    function->namesRoot = namesRoot;
    function->needsPerExample = needsPerExample;
  }
}

void analyseCalls(std::deque<Function> &functions, const Functions &byName,
                  std::deque<std::vector<Function *>> &cycles) {
  Function callerOfAll;
  for (Function &function : functions) {
    if (function.inPrelude)
      continue;
    callerOfAll.callees.push_back(&function);
    for (const ExprSyntax *call : function.syntax->calls) {
      Function *callee = byName.lookup(call->text);
      if (callee)
        function.callees.push_back(callee);
      function.namesRoot |= !callee && call->text == "root";
      function.needsPerExample |= !callee && call->text == "nodes";
    }
  }
  for (auto scc = llvm::scc_begin(&callerOfAll); scc->front() != &callerOfAll;
       ++scc) {
    if (scc.hasCycle()) {
      std::vector<Function *> &cycle = cycles.emplace_back(*scc);
      llvm::sort(cycle, [](const Function *a, const Function *b) {
        return a->syntax < b->syntax;
      });
      for (Function *function : cycle)
        function->cycle = cycle;
      for (const Function *function : cycle)
        refuseRecursiveHelper(*function, byName);
    }
    inheritFlags(*scc);
  }
}

static bool goesUp(ArrayRef<CycleCall> calls) {
  const CycleCall *down = nullptr, *up = nullptr;
  for (const CycleCall &call : calls) {
    if (!down && (call.relations & NodeFacts::Below))
      down = &call;
    if (!up && (call.relations & NodeFacts::Above))
      up = &call;
  }
  if (down && up)
    throw Error(up->at, "'", up->caller->name(), "' calls '",
                up->callee->name(),
                "' at an ancestor, in a cycle of calls that also goes down the "
                "tree; split it into a bottom-up function, and a top-down one "
                "that uses it")
        .withNote(down->at, "'", down->caller->name(), "' calls '",
                  down->callee->name(), "' at a descendant here");
  return up != nullptr;
}

using CallsByFunction =
    llvm::DenseMap<const Function *, std::vector<const CycleCall *>>;

/// Follows same-node calls among the functions that are not `ordered` until one
/// repeats.
static Error endlessCycle(const Function *start, CallsByFunction &made,
                          const llvm::SetVector<const Function *> &ordered) {
  llvm::SetVector<const Function *> seen;
  std::vector<const CycleCall *> path;
  while (seen.insert(start)) {
    path.push_back(*llvm::find_if(made[start], [&](const CycleCall *call) {
      return !ordered.contains(call->callee);
    }));
    start = path.back()->callee;
  }
  auto loop = ArrayRef(path).drop_front(llvm::find(seen, start) - seen.begin());
  Error error(loop.front()->at, "'", start->name(),
              "' calls itself at the same node, and would never end; one call "
              "of the cycle must pass a child or the parent");
  for (const CycleCall *call : loop.drop_front())
    error.note(call->at, "'", call->caller->name(), "' calls '",
               call->callee->name(), "' at its own node here");
  return error;
}

CyclePlan planCycle(ArrayRef<Function *> cycle, ArrayRef<CycleCall> calls) {
  bool topDown = goesUp(calls);
  CallsByFunction made, received;
  llvm::DenseMap<const Function *, int> waiting;
  for (const CycleCall &call : calls)
    if (call.relations & NodeFacts::Same) {
      made[call.caller].push_back(&call);
      received[call.callee].push_back(&call);
      ++waiting[call.caller];
    }
  llvm::SetVector<const Function *> ordered;
  for (const Function *function : cycle)
    if (waiting[function] == 0)
      ordered.insert(function);
  for (size_t next = 0; next < ordered.size(); ++next)
    for (const CycleCall *call : received[ordered[next]])
      if (--waiting[call->caller] == 0)
        ordered.insert(call->caller);
  for (const Function *function : cycle)
    if (!ordered.contains(function))
      throw endlessCycle(function, made, ordered);
  return {topDown, {ordered.begin(), ordered.end()}};
}

} // namespace espalier::frontend
