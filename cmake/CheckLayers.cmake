# Fails if a folder includes a header that it may not use. Run with -DROOT=<checkout>.
cmake_minimum_required(VERSION 3.25)

# layer(<folder> <prefix>...): besides its own, the folder may include headers below the prefixes.
function(layer folder)
  string(REGEX REPLACE "^(lib|include)/" "" own ${folder})
  list(JOIN ARGN "|" others)
  file(GLOB_RECURSE sources ${ROOT}/${folder}/*.h ${ROOT}/${folder}/*.cpp)
  foreach(source IN LISTS sources)
    file(STRINGS ${source} includes REGEX "^#include (\"[^\"]*/|<(llvm|onnx|google|flatbuffers|CLI)/)")
    list(FILTER includes EXCLUDE REGEX "^#include .(${own}|${others})[/.]")
    foreach(include IN LISTS includes)
      message(SEND_ERROR "${source}: ${folder} may not ${include}")
    endforeach()
  endforeach()
endfunction()

set(base llvm dlac support)
set(lib ${base} ir analysis import kernels passes quant driver)

layer(include/dlac dlac)
layer(lib/support ${base} CLI)
layer(lib/ir ${base})
layer(lib/analysis ${base} ir kernels)
layer(lib/import ${base} ir onnx google)
layer(lib/kernels ${base} ir)
layer(lib/passes ${base} ir analysis kernels)
layer(lib/quant ${base} ir analysis kernels passes)
layer(lib/loadable ${base} flatbuffers)
layer(lib/driver ${lib})
# A mistake that the simulator shared with the compiler would cancel itself. So it sees only the
# wire format, and the compiler sees only its entry points.
layer(nvdla-sim ${base} loadable)
layer(targets/nvdla ${lib} loadable nvdla-sim/Simulator nvdla-sim/timing/Timing)
layer(targets/c ${lib})
layer(lib/api ${lib} targets/Builtin)
layer(tools ${lib} loadable nvdla-sim targets/Builtin)
layer(python dlac)
