add_subdirectory(cases)
add_subdirectory(planning)
add_subdirectory(cli)
