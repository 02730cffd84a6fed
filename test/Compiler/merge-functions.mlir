// Functions that differ only in offsets and in what they pass on become one.
// RUN: espalier-opt %s --merge-functions --canonicalize | FileCheck %s

// CHECK:      llvm.mlir.global private constant @first_joint_table(dense<[8, 24]>
// CHECK:      llvm.func internal @first_joint(%[[FRAME:.*]]: !llvm.ptr, %{{.*}}: i64)
// CHECK:      %[[OFFSET:.*]] = llvm.load
// CHECK:      llvm.getelementptr %[[FRAME]][%[[OFFSET]]]
// CHECK-NOT:  llvm.func internal @{{first|second}}(
llvm.func internal @first(%frame: !llvm.ptr) {
  %offset = arith.constant 8 : i64
  %place = llvm.getelementptr %frame[%offset] : (!llvm.ptr, i64) -> !llvm.ptr, i8
  %value = arith.constant 1 : i64
  llvm.store %value, %place : i64, !llvm.ptr
  llvm.return
}
llvm.func internal @second(%frame: !llvm.ptr) {
  %offset = arith.constant 24 : i64
  %place = llvm.getelementptr %frame[%offset] : (!llvm.ptr, i64) -> !llvm.ptr, i8
  %value = arith.constant 1 : i64
  llvm.store %value, %place : i64, !llvm.ptr
  llvm.return
}

// Any other constant tells functions apart, and one that is alone keeps its offsets.
// CHECK:      llvm.func internal @other(%[[FRAME:.*]]: !llvm.ptr)
// CHECK:      llvm.getelementptr %[[FRAME]][40]
llvm.func internal @other(%frame: !llvm.ptr) {
  %offset = arith.constant 40 : i64
  %place = llvm.getelementptr %frame[%offset] : (!llvm.ptr, i64) -> !llvm.ptr, i8
  %value = arith.constant 2 : i64
  llvm.store %value, %place : i64, !llvm.ptr
  llvm.return
}

// Callers are equal once their callees are joined. One whose address is taken keeps its name.
// CHECK:      llvm.mlir.global private constant @up_joint_table(dense<[1, 0]>
// CHECK:      llvm.func internal @up_joint(
// CHECK:      %[[ROW:.*]] = llvm.load
// CHECK:      llvm.call @first_joint(%{{.*}}, %[[ROW]])
// CHECK-NOT:  llvm.func internal @up(
// CHECK:      llvm.func internal @down(
// CHECK:      llvm.call @up_joint(%{{.*}}, %c1_i64)
llvm.func internal @up(%frame: !llvm.ptr) {
  llvm.call @second(%frame) : (!llvm.ptr) -> ()
  llvm.return
}
llvm.func internal @down(%frame: !llvm.ptr) {
  llvm.call @first(%frame) : (!llvm.ptr) -> ()
  llvm.return
}

// CHECK:      llvm.func @forward(
// CHECK:      llvm.call @up_joint(%{{.*}}, %c0_i64)
// CHECK:      llvm.call @other(
llvm.func @forward(%frame: !llvm.ptr) {
  llvm.call @up(%frame) : (!llvm.ptr) -> ()
  llvm.call @other(%frame) : (!llvm.ptr) -> ()
  %down = llvm.mlir.addressof @down : !llvm.ptr
  llvm.store %down, %frame : !llvm.ptr, !llvm.ptr
  llvm.return
}
