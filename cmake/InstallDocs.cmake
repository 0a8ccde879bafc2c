# The README, the pages and the examples. They link to each other as they do in the source tree. A link to any other
# part of that tree is led to the file's installed copy, or else becomes plain text.

set(doc_folder share/doc/headroom)

# headroom_install_linked(<file> <folder>) installs a file that pages link to. Call it before headroom_install_docs.
function(headroom_install_linked file folder)
  install(FILES ${file} DESTINATION ${folder})
  get_filename_component(name ${file} NAME)
  set(linked_files ${linked_files} ${file} PARENT_SCOPE)
  set(linked_copies ${linked_copies} ${folder}/${name} PARENT_SCOPE)
endfunction()

# `up` leads from the page to the root of the source tree.
function(headroom_install_page page up)
  file(READ ${PROJECT_SOURCE_DIR}/${page} text)
  foreach(file copy IN ZIP_LISTS linked_files linked_copies)
    string(REPLACE "](${up}${file})" "](${up}../../../${copy})" text "${text}")
  endforeach()
  set(elsewhere "(analysis|bench|cmake|kernels|profiles|results|scripts)(/[^)]*)?")
  string(REGEX REPLACE "\\[([^][]*)\\]\\(${up}${elsewhere}\\)" "\\1 (in the source tree)" text "${text}")

  file(WRITE ${PROJECT_BINARY_DIR}/pages/${page} "${text}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
  get_filename_component(folder ${doc_folder}/${page} DIRECTORY)
  install(FILES ${PROJECT_BINARY_DIR}/pages/${page} DESTINATION ${folder})
endfunction()

function(headroom_install_docs)
  install(FILES LICENSE DESTINATION ${doc_folder})
  install(DIRECTORY examples DESTINATION ${doc_folder})
  install(DIRECTORY docs DESTINATION ${doc_folder} PATTERN *.md EXCLUDE)
  headroom_install_page(README.md "")
  file(GLOB pages CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} docs/*.md)
  foreach(page ${pages})
    headroom_install_page(${page} ../)
  endforeach()
endfunction()
