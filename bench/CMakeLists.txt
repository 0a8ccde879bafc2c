add_subdirectory(cases)
