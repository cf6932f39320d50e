dlac_add_subdirectories()
