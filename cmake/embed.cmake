# Text files as part of the program.

# Lets `source` include `name`, which has `{"stem", "content"},` for each file that `pattern` matches.
function(embed_files source name pattern)
  file(GLOB files CONFIGURE_DEPENDS ${pattern})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  set(rows "")
  foreach(path ${files})
    cmake_path(GET path STEM LAST_ONLY stem)
    file(READ ${path} content)
    string(APPEND rows "{\"${stem}\", R\"embedded(${content})embedded\"},\n")
  endforeach()
  file(WRITE ${generated}/${name}.new "${rows}")
  file(COPY_FILE ${generated}/${name}.new ${generated}/${name} ONLY_IF_DIFFERENT)
  set_source_files_properties(${source} PROPERTIES INCLUDE_DIRECTORIES ${generated})
endfunction()
