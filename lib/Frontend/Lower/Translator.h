// Checks a model and emits it, in one pass over the syntax.
//
// An expression evaluates to a Value: a constant if it can be one, and
// otherwise ops in the case that is being emitted. A helper is expanded at each
// call, so it is checked with the types that it is given. A call of a node
// function emits the sweep for its arguments, the first time, and reads that
// sweep's columns.

#ifndef ESPALIER_LIB_FRONTEND_LOWER_TRANSLATOR_H
#define ESPALIER_LIB_FRONTEND_LOWER_TRANSLATOR_H

#include "Sweeps/CallGraph.h"
#include "Sweeps/Sweeps.h"

#include "espalier/Model/CompileOptions.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/SaveAndRestore.h"

namespace espalier::frontend {

/// A name that the whole model can see, and that is not a function.
struct Global {
  Word name;
  const ConstSyntax *constant = nullptr;
  Vocabulary *vocabulary = nullptr;
  const Parameter *parameter = nullptr;

  std::optional<Value> value; ///< A constant's, once it is known.
  bool evaluating = false;
  /// Whether it differs from the value that a weights file stored.
  bool changed = false;
};

struct Cycle;

/// The case that is being emitted.
struct Frame {
  CaseBody body;
  /// The function that the case computes, if it is part of a cycle.
  const Function *function = nullptr;
  Cycle *cycle = nullptr;
  /// What the case is, if its code can name variables of another.
  StringRef purpose;
  Position at;
};

struct Local {
  Value value;
  const Frame *frame = nullptr;
};

/// The variables of one function or entry point.
class Variables {
public:
  /// Forgets, when it ends, what was bound during its life.
  class Scope {
  public:
    explicit Scope(Variables &variables)
        : variables(variables), size(variables.order.size()) {}
    Scope(const Scope &) = delete;
    ~Scope() {
      for (; variables.order.size() > size; variables.order.pop_back())
        variables.byName[variables.order.back()].pop_back();
    }

  private:
    Variables &variables;
    size_t size;
  };

  void bind(StringRef name, Local local) {
    byName[name].push_back(std::move(local));
    order.push_back(name);
  }
  const Local *find(StringRef name) const {
    auto found = byName.find(name);
    return found == byName.end() || found->second.empty()
               ? nullptr
               : &found->second.back();
  }
  ArrayRef<StringRef> names() const { return order; }

private:
  llvm::StringMap<std::vector<Local>> byName;
  std::vector<StringRef> order;
};

/// What the code of the current function sees.
struct Context {
  Variables *variables = nullptr;
  /// In the prelude, and in a `-D` value, the model's names are hidden.
  bool inPrelude = false;
  /// Parameters may not be named.
  bool constant = false;
  /// The node that uses of parameters are credited to, if not the case's row.
  mlir::Value credit;
  /// What tells one dropout mask from another.
  llvm::SmallVector<mlir::Value> dropoutKeys;
  int64_t callChain = 0;
};

/// Equal for two calls that give the same result.
using CallKey = std::vector<const void *>;

/// The result of an expanded call, for as long as the code after it can see it.
struct Expansion {
  Value result;
  int64_t visit = 0; ///< See Builder::currentVisit.
};

/// A node function with what a sweep is specialised for. The values are
/// recipes (see Sweeps::pack).
struct Instance {
  Function *function = nullptr;
  StringRef origin;
  std::vector<Value> arguments; ///< All but the node.
};

/// The sweep of a cycle of calls, while it is emitted.
struct Cycle {
  llvm::DenseMap<const Function *, llvm::SmallVector<mlir::Value>> columns;
  /// In the order that calls reach them.
  llvm::MapVector<const Function *, Instance> instances;
  std::vector<CycleCall> calls;
};

/// An argument of a call, evaluated.
struct Argument {
  Value value;
  Position at;
  bool given = true;
};

class Translator {
public:
  Translator(ModelSyntax &model, const ModelSyntax &prelude, Builder &builder,
             const CompileOptions &options, mlir::ModuleOp module);
  void emitModel();

  /// See `Schema::overridden`.
  std::vector<std::string> overriddenNames;

private:
  friend class BuiltIns;
  friend class Initialiser;
  using Emit = llvm::function_ref<Value()>;

  // Declarations.cpp
  void collectNames();
  void choosePrecision();
  void resolveVocabulary(Global &global);
  void declareVocabulary(Global &global);
  void declareTree(Tree &tree);
  void declareArguments();
  void addExampleField(const Field &field);
  void declareParameter(Parameter &parameter);
  void declareFunction(Function &function);
  Field resolveField(const FieldSyntax &syntax, const Tree *owner);
  mlir::FlatSymbolRefAttr datumFor(const Field &field, const Tree *owner);
  mlir::FlatSymbolRefAttr freshSymbol(const std::string &name);
  mlir::DenseElementsAttr fallbackOf(const Field &field);
  void emitMembers(mlir::Region &region, ArrayRef<Field> fields);

  // Types.cpp
  Type resolveType(const TypeSyntax &syntax, bool mayBeTable = false);
  Type resolveNamedType(const Word &name);
  const Vocabulary *openVocabulary(const ExprSyntax &size);
  int64_t sizeOf(const Value &value, Position at);
  std::optional<Value> tryConvert(const Value &value, const Type &type);
  /// `what` begins the error, as in "the loss must be real".
  Value convert(const Value &value, const Type &type, Position at,
                const std::string &what);
  /// The type that both values convert to, if any; `wanted` is tried first.
  std::optional<Type> commonType(const Value &a, const Value &b,
                                 const Type *wanted = nullptr);
  void expectNumber(const Value &value, Position at, StringRef user);
  int64_t expectConstantInt(const Value &value, Position at, StringRef what);
  /// Explains, if it can, why a value cannot be used as it is.
  static std::string adviceFor(const Value &value);

  // Constants.cpp
  Value evaluateConstant(const ExprSyntax &expr, bool inPrelude = false);
  const Value &valueOf(Global &constant);
  Value overridden(const Global &constant, const Value &declared,
                   StringRef given, StringRef source);
  void checkDefines();
  mlir::DictionaryAttr describeConstants();
  std::string optionText(const OptionSyntax &option);
  mlir::DictionaryAttr describeOptions(ArrayRef<OptionSyntax> options);

  // Initialiser.cpp
  std::pair<mlir::DenseElementsAttr, mlir::ArrayAttr>
  initialValueOf(const Parameter &parameter);

  // Expressions.cpp
  /// `wanted` is a type that branches should convert to, if they can.
  Value emit(const ExprSyntax &expr, const Type *wanted = nullptr);
  Value dispatch(const ExprSyntax &expr, const Type *wanted);
  /// Makes `at` the place of ops and errors, unless it is in the prelude.
  [[nodiscard]] llvm::SaveAndRestore<Position> placeAt(Position at);
  [[nodiscard]] llvm::SaveAndRestore<int> deepen();
  Value emitName(const ExprSyntax &name);
  Value emitGlobal(Global &global);
  Value readParameter(StringRef name, const Type &type,
                      mlir::ValueRange indices = {});
  Value emitTuple(const ExprSyntax &tuple, const Type *wanted);
  Value tupleOf(std::vector<Value> parts);
  Value emitArray(const ExprSyntax &array);
  void emitLets(const ExprSyntax &block);
  void bind(const ExprSyntax &pattern, const Value &value);
  Value emitPart(const ExprSyntax &part);
  Value emitIndex(const ExprSyntax &index);
  Value emitSubscript(const Value &tensor, size_t axis,
                      const ExprSyntax &subscript);
  Value placeIn(const Value &index, int64_t size, Position at);
  Value emitToClass(const ExprSyntax &expr);
  Value emitArithmetic(const ExprSyntax &expr);
  Value applyOperator(const ExprSyntax &expr, const Value &lhs,
                      const Value &rhs);
  /// A constant with a NaN as an op, so that what it decides is not folded.
  Value exposeNaN(const Value &value);
  Value emitComparison(const ExprSyntax &expr);

  // Nodes.cpp
  Value expectNode(const Value &value, Position at, StringRef user);
  Value nodeNear(const Value &node, NodeFacts::Relation direction,
                 mlir::Value ir);
  Value emitField(const ExprSyntax &expr);
  Value readDatum(const Field &field, mlir::Value row);
  /// An optional child.
  Value childAt(const Value &set, int64_t position);
  Value elementOf(const Value &set, const ExprSyntax &index);
  Value parentOf(const Value &node);
  Value rootOf(const Value &node);
  Value treeArgument(const Tree &tree, StringRef name);
  StringRef originOf(const Value &node) const;
  Value hasConstructor(const Value &node, const llvm::SmallBitVector &which);
  Value sameNode(const Value &a, const Value &b);
  static Value setOf(StringRef builtIn, const Value &node,
                     StringRef field = "");
  static tree::NodeSet kindOf(const Value &set);
  mlir::StringAttr fieldOf(const Value &set);
  Value countOf(const Value &set);

  // Control.cpp
  Value branch(const Value &condition, Emit yes, Emit no,
               const Type *wanted = nullptr, Position yesAt = {},
               Position noAt = {});
  /// `emit` where `condition` holds, and `filler` for each simple value
  /// elsewhere.
  Value guarded(const Value &condition, Emit emit,
                llvm::function_ref<Value(const Value &)> filler);
  Value zeroLike(const Value &leaf);
  Value emitIf(const ExprSyntax &expr, const Type *wanted);
  Value emitLogic(const ExprSyntax &expr);
  /// Leaves the test's bindings and narrowings in the current scope.
  Value emitTest(const ExprSyntax &test);
  Value emitTestPart(const ExprSyntax &part, const Value &reached);
  void narrow(const ExprSyntax &condition, bool outcome);
  void narrow(StringRef variable, const llvm::SmallBitVector &constructors);

  // Match.cpp
  struct Arm;
  Value emitMatch(const ExprSyntax &match, const Type *wanted);
  std::vector<Arm> resolveArms(const ExprSyntax &match, const Value &subject);
  int64_t resolvePattern(const ExprSyntax &pattern, const Value &subject);
  Value emitArms(const ExprSyntax &match, const Value &subject,
                 ArrayRef<Arm> arms, const Type *wanted);

  // Calls.cpp
  Value emitCall(const ExprSyntax &call);
  /// Evaluates the arguments, and puts them in the order of `names`.
  std::vector<Argument> emitArguments(const ExprSyntax &call,
                                      ArrayRef<StringRef> names,
                                      size_t required,
                                      const Function *callee = nullptr);
  Value callFunction(Function &function, const ExprSyntax &call,
                     ArrayRef<Argument> arguments);
  Value expand(Function &function, ArrayRef<Value> arguments, Context inner);
  /// As `expand`, and an error names the call.
  Value expandCall(Function &function, ArrayRef<Value> arguments,
                   Context inner);
  int64_t extendChain(const ExprSyntax &call);
  CallKey keyOf(const Function &function, ArrayRef<Value> arguments);
  CallKey keyOf(const Instance &instance);
  Value expandNodeFunction(Function &function, ArrayRef<Value> arguments);
  Value callNodeFunction(Function &function, ArrayRef<Argument> arguments);
  bool isBetterExpanded(const Function &function, ArrayRef<Argument> arguments);
  Value callWithinCycle(Function &function, ArrayRef<Argument> arguments);
  Instance instanceFor(Function &function, ArrayRef<Argument> arguments);
  Value readInstance(Instance instance, const Value &node);
  Value readInAnyTree(const Instance &instance, const Value &node,
                      ArrayRef<StringRef> origins);
  Value readResult(const Function &function, mlir::ValueRange columns,
                   const Value &node);
  llvm::SmallVector<mlir::Value> emitCase(Frame &inner,
                                          const Instance &instance);
  void emitSweep(const Instance &instance);
  void emitCycle(const Instance &first);
  void checkUncalled(Function &function);

  // Frames.cpp
  /// Runs `emit` with ops going to `inner`, and with its row as the only one.
  template <typename Emit>
  auto inFrame(Frame &inner, Emit emit) {
    llvm::SaveAndRestore<Frame *> outer(frame, &inner);
    llvm::SaveAndRestore<Context> outerContext(context);
    context.credit = nullptr;
    context.dropoutKeys = {inner.body.row};
    return builder.within(*inner.body.block, emit);
  }
  Frame frameFor(const Tree *tree, StringRef purpose = "");
  /// The row of a case over nodes.
  Value rowOf(const Frame &inner, const Tree &tree, StringRef origin);
  bool isPerExample(const Value &value);
  Value pack(const Value &value, const Frame &source);
  Value unpack(const Value &recipe);
  Value capture(const Local &local, const ExprSyntax &name);
  /// Emits a map, and gives its columns in the shape of what `emit` gives.
  Value emitMap(Frame &inner, StringRef label, Emit emit);
  Value readColumns(const Value &columns, mlir::Value row);

  // Reductions.cpp
  struct Reduction;
  Value emitReduction(const ExprSyntax &call);
  Value emitSet(const ExprSyntax &over);
  /// Binds the member, and gives the test's value and then the body's.
  std::pair<Value, Value>
  emitSelected(const ExprSyntax &over, const Value &member,
               llvm::function_ref<Value(const Value &)> check,
               llvm::function_ref<Value(const Value &)> filler);
  Value emitContribution(const Reduction &reduction, const Value &member);
  Value combine(const Reduction &reduction, const Value &set,
                llvm::function_ref<Value(const Value &)> contribution);

  // Entries.cpp
  void emitEntry(const EntrySyntax &entry);
  Value checkResult(const EntrySyntax &entry, const Value &value, Position at);
  mlir::Attribute formatOf(const Type &type);

  ModelSyntax &model;
  const ModelSyntax &prelude;
  Builder &builder;
  const CompileOptions &options;
  mlir::ModuleOp module;
  tree::ProgramOp program;

  // Declarations.
  llvm::StringMap<Global> globals;
  std::deque<Vocabulary> vocabularies;
  std::deque<Tree> trees;
  llvm::StringMap<const Tree *> treesByName;
  std::deque<Parameter> parameters;
  std::vector<Field> exampleFields;
  llvm::StringMap<unsigned> symbolUses;
  llvm::StringMap<mlir::FlatSymbolRefAttr> datums;
  std::deque<Function> functions;
  Functions modelFunctions, preludeFunctions;
  std::deque<std::vector<Function *>> cycles;

  // Emission.
  std::optional<Sweeps> sweeps;
  std::map<CallKey, llvm::SmallVector<mlir::Value>> instances;
  std::map<CallKey, Expansion> expansions;
  llvm::DenseMap<std::pair<int64_t, const ExprSyntax *>, int64_t> callChains;
  /// The cycles whose sweeps are being emitted.
  std::vector<Function *const *> openCycles;
  Frame *frame = nullptr;
  Context context;
  int depth = 0;
  /// Whether the constant being evaluated has read a changed one.
  bool readChanged = false;
};

/// The place of the expression that gives a block its value.
Position resultPlace(const ExprSyntax &expr);

} // namespace espalier::frontend

#endif
