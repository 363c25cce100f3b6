# cmake -DFOLDER=web -DOUTPUT=assets.c -P Embed.cmake
# Writes the table that src/api/resources/dashboard.h declares, from the files of FOLDER that are served.
file(GLOB_RECURSE files RELATIVE ${FOLDER} ${FOLDER}/*.html ${FOLDER}/*.css ${FOLDER}/*.js
     ${FOLDER}/*.svg)
set(arrays "")
set(rows "")
foreach(name IN LISTS files)
    file(READ ${FOLDER}/${name} hex HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
    string(MAKE_C_IDENTIFIER "file_${name}" array)
    string(APPEND arrays "static const unsigned char ${array}[] = {${bytes}};\n")
    string(APPEND rows "    {\"/${name}\", ${array}, sizeof(${array})},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"api/resources/dashboard.h\"\n${arrays}"
                     "const struct asset dashboard_assets[] = {\n${rows}    {0},\n};\n")
