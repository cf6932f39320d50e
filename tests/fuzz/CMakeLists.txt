set(uses dlac_targets dlac_target_nvdla dlac_verify dlac_sim protobuf::libprotobuf)
dlac_add_unit_tests(fuzz_tests USES ${uses})

# Compiled in every build, so that it stays in step; linked only where libFuzzer is.
add_library(dlac_fuzz_entry OBJECT libfuzzer/Entry.cpp)
target_link_libraries(dlac_fuzz_entry PRIVATE dlac_support)
if(DLAC_SANITIZE MATCHES "fuzzer")
  add_executable(dlac-fuzz Parsers.cpp Mutations.cpp Traces.cpp)
  target_link_libraries(dlac-fuzz PRIVATE dlac_fuzz_entry ${uses} -fsanitize=fuzzer)
endif()
