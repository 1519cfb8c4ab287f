# Writes OUTPUT, a C++ file that holds PAGE_DIR's page.html with its styles and scripts, the layout library DAGRE_JS
# and its licence DAGRE_LICENSE. Without the last two, the page is empty.
set(page "")
if(DAGRE_JS AND DAGRE_LICENSE)
  file(READ ${DAGRE_JS} DAGRE)
  file(READ ${DAGRE_LICENSE} LICENSE)
  string(REPLACE "<" "&lt;" LICENSE "${LICENSE}")
  file(READ ${PAGE_DIR}/page.css STYLES)
  foreach(script drawing changes placement shell)
    file(READ ${PAGE_DIR}/${script}.js text)
    string(APPEND SCRIPTS "${text}")
  endforeach()
  set(DATA "@DATA@")
  file(READ ${PAGE_DIR}/page.html page)
  string(CONFIGURE "${page}" page @ONLY)
endif()
file(WRITE ${OUTPUT} "// Generated from src/diff/page.
#include \"diff/page.h\"

std::string_view regraft::diff::page_template() {
  static constexpr char kPage[] = R\"page(${page})page\";
  return {kPage, sizeof(kPage) - 1};
}
")
