# Writes OUTPUT, a C++ file that holds the rule files under RULES_DIR as strings, each under its file's stem.
file(GLOB_RECURSE packs ${RULES_DIR}/*.rules)
set(entries "")
foreach(pack IN LISTS packs)
  cmake_path(GET pack STEM name)
  file(READ ${pack} text)
  string(APPEND entries "    {\"${name}\", R\"pack(${text})pack\"},\n")
endforeach()
file(WRITE ${OUTPUT} "// Generated from the rules folder.
#include \"pipelines/shipped_packs.h\"

std::span<const regraft::Pack> regraft::shipped_packs() {
  static constexpr Pack kPacks[] = {
${entries}  };
  return kPacks;
}
")
