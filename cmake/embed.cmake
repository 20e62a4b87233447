# cmake -DFILES=a;b -DOUTPUT=file.cpp -P embed.cmake: defines embedded_sources() of templates/program.h.
set(entries "")
foreach(path IN LISTS FILES)
  file(READ ${path} text)
  string(APPEND entries "    {\"${path}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"templates/program.h\"

std::span<const qtune::SourceFile> qtune::embedded_sources() {
  static constexpr SourceFile kFiles[]{
${entries}  };
  return kFiles;
}
")
