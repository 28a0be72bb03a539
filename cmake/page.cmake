# The page that `inspect --html` writes, as two string literals: before its data, and after.

# dagre comes from XStatic-Dagre, which is on PyPI and in Debian.
execute_process(COMMAND ${Python_EXECUTABLE} -c "import xstatic.pkg.dagre as d; print(d.BASE_DIR)"
                OUTPUT_VARIABLE dagre_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_file(dagre_file dagre.js NO_CACHE NO_DEFAULT_PATH
          PATHS ${dagre_folder} /usr/lib/python3/dist-packages/xstatic/pkg/dagre/data)
if(NOT dagre_file)
  report_missing("dagre (XStatic-Dagre on PyPI)" python3-xstatic-dagre)
endif()

function(write_literal name text)
  file(WRITE ${generated}/${name}.new "R\"page(${text})page\"\n")
  file(COPY_FILE ${generated}/${name}.new ${generated}/${name} ONLY_IF_DIFFERENT)
endfunction()

function(assemble_page folder)
  file(GLOB parts CONFIGURE_DEPENDS ${folder}/*)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${parts})
  set(script "")
  foreach(name elements fold layout drawing camera panel chart main)
    file(READ ${folder}/${name}.js text)
    string(APPEND script "${text}\n")
  endforeach()
  # Unlike the minified build, this one has the licences.
  file(READ ${dagre_file} dagre)
  file(READ ${folder}/page.css style)
  file(READ ${folder}/page.html page)
  foreach(name style script dagre)
    string(REPLACE "@${name}@" "${${name}}" page "${page}")
  endforeach()
  string(FIND "${page}" "@data@" at)
  string(SUBSTRING "${page}" 0 ${at} before)
  string(REPLACE "${before}@data@" "" after "${page}")
  write_literal(page_before_data.inc "${before}")
  write_literal(page_after_data.inc "${after}")
endfunction()

assemble_page(${PROJECT_SOURCE_DIR}/src/inspect/page)
set_source_files_properties(src/inspect/page.cpp PROPERTIES INCLUDE_DIRECTORIES ${generated})
