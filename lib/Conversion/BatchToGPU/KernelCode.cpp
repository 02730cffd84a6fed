// Kernels, and what the code of one of their tasks is written with.

#include "KernelCode.h"

#include "Codegen/Elements.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;

namespace espalier::gpu {

/// NVVM and OpenCL give these address spaces the same numbers.
static constexpr unsigned globalSpace = 1, workgroupSpace = 3;
/// Half of what OpenCL promises, so that several workgroups fit a compute unit.
static constexpr int64_t temporaryBytes = int64_t{16} * 1024;

DeviceLayout::DeviceLayout(batch::ProgramOp source, Program &program)
    : Layout(source, program), device(program.device.emplace(DeviceCode())) {
  layOut([](batch::BufferOp buffer) {
    ArrayRef<int64_t> shape = tree::shapeOf(buffer.getType().getValue());
    return Arrangement{rowMajor(shape), ShapedType::isDynamicShape(shape)
                                            ? 0
                                            : llvm::product_of(shape)};
  });
}

int64_t DeviceLayout::placeOf(DenseElementsAttr constant) {
  std::string &bytes = device.constants;
  auto [known, isNew] =
      constants.try_emplace(constant, std::ssize(bytes) / realBytes);
  if (!isNew)
    return known->second;
  if (constant.getElementType().isInteger(1))
    constant = cast<DenseIntElementsAttr>(constant).mapValues(
        real, [&](const APInt &bit) {
          return APFloat(cast<FloatType>(real).getFloatSemantics(),
                         bit.getZExtValue())
              .bitcastToAPInt();
        });
  for (const APFloat &value : constant.getValues<APFloat>()) {
    uint64_t bits = value.bitcastToAPInt().getZExtValue();
    for (int64_t i = 0; i < realBytes; ++i)
      bytes += static_cast<char>(bits >> (8 * i));
  }
  return known->second;
}

Kernel::Kernel(Block &module, Location loc, StringRef name) {
  auto builder = Emitter::atBlockEnd(loc, &module);
  Type address = builder.getType<LLVM::LLVMPointerType>(globalSpace);
  auto kernel = mlir::gpu::GPUFuncOp::create(
      builder, name, builder.getFunctionType({address, address}, {}));
  kernel->setAttr(mlir::gpu::GPUDialect::getKernelFuncAttrName(),
                  builder.getUnitAttr());
  kernel.setKnownBlockSize(ArrayRef<int32_t>{threads, 1, 1});
  builder.setInsertionPointToStart(&kernel.front());
  mlir::gpu::ReturnOp::create(builder);
  function = kernel;
}

LLVM::GlobalOp Kernel::shared(Type element, int64_t count) {
  auto type = LLVM::LLVMArrayType::get(element, count);
  LLVM::GlobalOp &array = arrays[element];
  if (!array) {
    // PoCL gives each workgroup its own only if the name is "kernel.array".
    Emitter builder(function->getLoc(), function);
    array = LLVM::GlobalOp::create(
        builder, type, /*isConstant=*/false, LLVM::Linkage::Internal,
        (SymbolTable::getSymbolName(function).getValue() +
         (element.isInteger() ? ".lists" : ".reals"))
            .str(),
        Attribute(), /*alignment=*/16, workgroupSpace);
  } else if (cast<LLVM::LLVMArrayType>(array.getType()).getNumElements() <
             type.getNumElements()) {
    array.setGlobalType(type);
  }
  return array;
}

//===----------------------------------------------------------------------===//
// KernelCode
//===----------------------------------------------------------------------===//

KernelCode::KernelCode(DeviceLayout &layout, Kernel &kernel)
    : FrameAccess(layout, kernel.function, globalSpace), device(layout),
      kernel(kernel) {}

Expr KernelCode::narrow(Expr wide) {
  return wide.convert<arith::TruncIOp>(getI32Type());
}

Expr KernelCode::widen(Expr index) {
  return index.convert<arith::ExtUIOp>(getI64Type());
}

Expr KernelCode::thread() {
  return wrap(mlir::gpu::ThreadIdOp::create(*this, mlir::gpu::Dimension::x))
      .convert<arith::IndexCastOp>(getI32Type());
}

Expr KernelCode::launchWorkgroup() {
  return wrap(mlir::gpu::BlockIdOp::create(*this, mlir::gpu::Dimension::x))
      .convert<arith::IndexCastOp>(getI64Type());
}

void KernelCode::barrier() { mlir::gpu::BarrierOp::create(*this); }

Ptr KernelCode::shared(Type element, int64_t count) {
  int64_t first = sharedInUse[element];
  // Each array begins on a multiple of four elements, so that one load can read
  // four.
  int64_t end = sharedInUse[element] += piecesFor(count, 4) * 4;
  Expr array =
      wrap(LLVM::AddressOfOp::create(*this, kernel.shared(element, end)));
  return Ptr{array, element} + first;
}

Ptr KernelCode::own(int64_t count) {
  InsertionGuard guard(*this);
  setInsertionPointToStart(&kernel.function->getRegion(0).front());
  return {wrap(LLVM::AllocaOp::create(
              *this, getType<LLVM::LLVMPointerType>(),
              LLVM::LLVMArrayType::get(layout.real, count), small(1))),
          layout.real};
}

Ptr KernelCode::combineRuns(Expr part, int64_t lanes, tree::Combiner combiner) {
  constexpr int64_t mostAtOnce = 16;
  Expr self = thread();
  Ptr parts = temporary(threads);
  (parts + self).store(part);
  barrier();
  for (int64_t count = threads; lanes > 1;) {
    int64_t run = std::min(lanes, mostAtOnce);
    lanes /= run;
    count /= run;
    Ptr fewer = temporary(count);
    when(self < count, [&] {
      Ptr first = parts + self * run;
      Exprs total = fold(small(1), small(run), small(1), {first.load()},
                         [&](Expr i, const Exprs &soFar) {
                           return Exprs{combine(*this, combiner, soFar[0],
                                                (first + i).load())};
                         });
      (fewer + self).store(total.front());
    });
    barrier();
    parts = fewer;
  }
  return parts;
}

//===----------------------------------------------------------------------===//
// TaskCode
//===----------------------------------------------------------------------===//

TaskCode::TaskCode(DeviceLayout &layout, Kernel &kernel, const OpBuilder &at,
                   int64_t number, TaskDecl &decl)
    : KernelCode(layout, kernel), decl(decl), number(number) {
  setInsertionPoint(at.getInsertionBlock(), at.getInsertionPoint());
  markEntry();
  begin = ofTask(offsetof(abi::Task, begin), getI64Type());
  places = ofTask(offsetof(abi::Task, end), getI64Type()) - begin;
  list = {ofTask(offsetof(abi::Task, rows), pointerType()), getI32Type()};
}

Expr TaskCode::ofTask(size_t offset, Type type, int64_t back) {
  return atEntry([&] {
    return member<abi::Task>(argument(1), integer(number - back), offset, type);
  });
}

Expr TaskCode::firstWorkgroup() {
  return number ? ofTask(offsetof(abi::Task, endWorkgroup), getI64Type(), 1)
                : integer(0);
}

Expr TaskCode::numWorkgroups() {
  return ofTask(offsetof(abi::Task, endWorkgroup), getI64Type()) -
         firstWorkgroup();
}

Expr TaskCode::rowAt(Expr place) {
  return decl.rows.form == RowSet::Form::Contiguous ? begin + place
                                                    : list.row(begin + place);
}

void TaskCode::forRowsOfExample(Expr place, function_ref<void(Expr)> body) {
  Ptr bounds{ofTask(offsetof(abi::Task, exampleBegin), pointerType()),
             getI32Type()};
  loop(bounds.row(begin + place), bounds.row(begin + place + 1),
       [&](Expr i) { body(list.row(i)); });
}

Ptr TaskCode::temporary(int64_t count) {
  if ((sharedInUse[layout.real] + count) * layout.realBytes <= temporaryBytes)
    return shared(layout.real, count);
  // The workgroups' copies of one temporary lie together.
  int64_t before = decl.scratchBytes / layout.realBytes;
  decl.scratchBytes += count * layout.realBytes;
  return Ptr{ofTask(offsetof(abi::Task, scratch), pointerType()), layout.real} +
         (numWorkgroups() * before + workgroup() * count);
}

void TaskCode::stamp(int parameter, Expr row) {
  Ptr stamps{ofStruct<void *>(offsetof(abi::DeviceFrame, stamps), parameter, 0,
                              pointerType()),
             getI32Type()};
  stamps.setRow(row, count(offsetof(abi::DeviceFrame, stamp)));
}

} // namespace espalier::gpu
