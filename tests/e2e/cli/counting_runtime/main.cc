// Runs four parts twice over. Each takes the open files and the bytes that the arguments give.
#include "dlac_device.h"

#include <cstdlib>
#include <fstream>
#include <vector>

int main(int, char **argv) {
  std::ofstream("part.nvdla") << 'x';
  dlac_loadable part = {"part.nvdla"};
  part.fingerprint = dlac_fingerprint(DLAC_FINGERPRINT_START, "x", 1);
  part.open_files = std::strtoul(argv[1], nullptr, 10);
  part.driver_bytes = std::strtoul(argv[2], nullptr, 10);
  const std::vector<dlac_loadable> parts(4, part);
  for (size_t run = 0; run < 2 * parts.size(); ++run)
    if (dlac_device_run(&parts[run % parts.size()], nullptr, nullptr) != 0)
      return 1;
}
