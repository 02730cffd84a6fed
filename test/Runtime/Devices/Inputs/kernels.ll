; Kernels for a round trip through a real device.

target triple = "spirv64v1.2-unknown-unknown"

; PoCL gives each workgroup its own only if the name is "kernel.array".
@reverse.shared = internal addrspace(3) global [128 x float] undef

declare spir_func i64 @_Z13get_global_idj(i32)
declare spir_func i64 @_Z12get_local_idj(i32)
declare spir_func void @_Z7barrierj(i32) convergent
declare float @llvm.sqrt.f32(float)

; out[i] = sqrt(numerators[i]) / denominators[i], through pointers that it reads.
define spir_kernel void @divide(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  %i = call spir_func i64 @_Z13get_global_idj(i32 0)
  %second = getelementptr i64, ptr addrspace(1) %in, i64 1
  %a.address = load i64, ptr addrspace(1) %in
  %b.address = load i64, ptr addrspace(1) %second
  %a.start = inttoptr i64 %a.address to ptr addrspace(1)
  %b.start = inttoptr i64 %b.address to ptr addrspace(1)
  %a.place = getelementptr float, ptr addrspace(1) %a.start, i64 %i
  %b.place = getelementptr float, ptr addrspace(1) %b.start, i64 %i
  %a = load float, ptr addrspace(1) %a.place
  %b = load float, ptr addrspace(1) %b.place
  %root = call float @llvm.sqrt.f32(float %a)
  %quotient = fdiv float %root, %b
  %place = getelementptr float, ptr addrspace(1) %out, i64 %i
  store float %quotient, ptr addrspace(1) %place
  ret void
}

; Reverses each workgroup's 128 numbers, through workgroup memory.
define spir_kernel void @reverse(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  %i = call spir_func i64 @_Z13get_global_idj(i32 0)
  %thread = call spir_func i64 @_Z12get_local_idj(i32 0)
  %source = getelementptr float, ptr addrspace(1) %in, i64 %i
  %x = load float, ptr addrspace(1) %source
  %mine = getelementptr [128 x float], ptr addrspace(3) @reverse.shared, i64 0, i64 %thread
  store float %x, ptr addrspace(3) %mine
  call spir_func void @_Z7barrierj(i32 1)
  %opposite = sub i64 127, %thread
  %theirs = getelementptr [128 x float], ptr addrspace(3) @reverse.shared, i64 0, i64 %opposite
  %y = load float, ptr addrspace(3) %theirs
  %place = getelementptr float, ptr addrspace(1) %out, i64 %i
  store float %y, ptr addrspace(1) %place
  ret void
}
