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

# stages(<folder> IN_ORDER <stage>... USING <prefix>...): each stage may use those before it.
function(stages folder)
  cmake_parse_arguments(ARG "" "" "IN_ORDER;USING" ${ARGN})
  string(REGEX REPLACE "^lib/" "" prefix ${folder})
  foreach(stage IN LISTS ARG_IN_ORDER)
    layer(${folder}/${stage} ${ARG_USING})
    list(APPEND ARG_USING ${prefix}/${stage})
  endforeach()
endfunction()

set(base llvm dlac support)
set(graph ${base} ir kernels analysis passes)
set(run ${graph} quant target partition compile run frontend/common frontend/tensors
    "frontend/onnx/(Import|Fingerprint|Operators|SetDims)")
set(lib ${run} calibrate verify testrunner report)

layer(include/dlac dlac)
layer(lib/support ${base} CLI)
layer(lib/loadable ${base} flatbuffers)
layer(lib/ir ${base})
layer(lib/kernels ${base} ir)
layer(lib/analysis ${base} ir kernels)
layer(lib/passes ${graph})
layer(lib/quant ${graph})
layer(lib/target ${graph})
layer(lib/partition ${graph} quant target)
layer(lib/frontend/common ${base} ir)
layer(lib/frontend/onnx ${base} ir frontend/common onnx google)
layer(lib/frontend/tensors ${base} ir frontend/common frontend/onnx/format)
layer(lib/compile ${graph} quant target partition frontend/common "frontend/onnx/(Import|Fingerprint)")
layer(lib/run ${run})
layer(lib/calibrate ${run})
layer(lib/verify ${run})
layer(lib/testrunner ${run} verify)
layer(lib/report ${run} verify)

# A mistake that the simulator shared with the compiler would cancel itself. So it sees only the
# wire format, and the compiler sees only its entry points.
layer(nvdla-sim ${base} loadable)
layer(targets/nvdla ${graph} quant target loadable nvdla-sim/Simulator nvdla-sim/timing/Timing)
stages(targets/nvdla IN_ORDER ir legalize lower schedule passes codegen output
       USING ${graph} quant target loadable targets/nvdla/Settings)
layer(targets/nvdla/export ${base} ir/Type kernels/Sources loadable nvdla-sim/Simulator)
layer(targets/c ${graph} target)
stages(targets/c IN_ORDER ir pack select passes emit run USING ${graph} target)

layer(api ${lib} targets/Builtin)
layer(tools ${lib} loadable nvdla-sim targets/Builtin targets/nvdla/export/Export)
layer(compat/onnc ${lib} tools/dlac/Flags targets/Builtin)
layer(python dlac)
