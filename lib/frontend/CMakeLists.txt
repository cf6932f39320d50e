# ONNX's package file may load Protobuf's own, which must then come before CMake's module.
find_package(Protobuf CONFIG QUIET GLOBAL)
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED GLOBAL)
endif()
find_package(ONNX CONFIG REQUIRED)
if(TARGET ONNX::onnx_proto)
  set(onnx_proto ONNX::onnx_proto)
else()
  set(onnx_proto onnx_proto)
endif()
find_path(MINIZIP_INCLUDE_DIR minizip/unzip.h REQUIRED)
find_library(MINIZIP_LIBRARY minizip REQUIRED)
find_path(GRAPHICSMAGICK_INCLUDE_DIR magick/api.h PATH_SUFFIXES GraphicsMagick REQUIRED)
find_library(GRAPHICSMAGICK_LIBRARY GraphicsMagick REQUIRED)

dlac_add_library(dlac_frontend USES dlac_ir
    PRIVATE ${onnx_proto} protobuf::libprotobuf ${MINIZIP_LIBRARY} ${CMAKE_DL_LIBS})
target_include_directories(dlac_frontend SYSTEM PRIVATE ${MINIZIP_INCLUDE_DIR} ${GRAPHICSMAGICK_INCLUDE_DIR})

# Each FlatBuffers schema NAME.fbs gives <NAME_generated.h>, which needs only the library's headers.
find_package(FlatBuffers CONFIG REQUIRED NAMES FlatBuffers flatbuffers Flatbuffers)
file(GLOB schemas CONFIGURE_DEPENDS */*.fbs)
foreach(schema IN LISTS schemas)
  cmake_path(GET schema STEM name)
  add_custom_command(OUTPUT ${name}_generated.h DEPENDS ${schema} COMMAND flatbuffers::flatc --cpp ${schema})
  target_sources(dlac_frontend PRIVATE ${name}_generated.h)
endforeach()
target_include_directories(dlac_frontend SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}
    $<TARGET_PROPERTY:flatbuffers::flatbuffers,INTERFACE_INCLUDE_DIRECTORIES>)
# No number is parsed from text, and with a locale for that FlexBuffers would need the library itself.
set_source_files_properties(tflite/format/CustomOptions.cpp PROPERTIES
    COMPILE_DEFINITIONS FLATBUFFERS_LOCALE_INDEPENDENT=0)

# GraphicsMagick is not linked, but loaded by its soname for the first picture.
file(REAL_PATH ${GRAPHICSMAGICK_LIBRARY} magick_file)
string(REGEX MATCH "libGraphicsMagick[^/]*\\.so\\.[0-9]+" magick_soname ${magick_file})
set_source_files_properties(tensors/Picture.cpp PROPERTIES
    COMPILE_DEFINITIONS DLAC_GRAPHICSMAGICK="${magick_soname}")

# Caffe's schema is embedded as a descriptor, not as classes: see caffe/format/Fields.cpp.
find_program(PROTOC_PROGRAM protoc REQUIRED)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS caffe/format/net.proto)
execute_process(COMMAND ${PROTOC_PROGRAM} -o ${CMAKE_CURRENT_BINARY_DIR}/net.pb net.proto
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/caffe/format COMMAND_ERROR_IS_FATAL ANY)
file(READ ${CMAKE_CURRENT_BINARY_DIR}/net.pb caffe_schema HEX)
file(CONFIGURE OUTPUT CaffeSchema.inc CONTENT "\"@caffe_schema@\"" @ONLY)
