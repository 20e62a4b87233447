# A program with a whole model built in. It needs qtune to build, and only its weights file to run.
#
#   cmake -B build -DCMAKE_PREFIX_PATH=<where qtune is installed> -DMODEL=<model.onnx> [-DDEVICE=t4]
#   cmake --build build && build/classify build/kernels.weights 101 2307 3185 102
cmake_minimum_required(VERSION 3.20)
project(classify LANGUAGES C)

find_package(qtune CONFIG REQUIRED)
set(MODEL "" CACHE FILEPATH "A classifier whose inputs have the dimensions batch and sequence")
set(DEVICE cpu CACHE STRING "As in tune build --device")

add_executable(classify classify.c)
qtune_add_kernels(classify WHOLE MODEL "${MODEL}" DEVICE "${DEVICE}" OPTIONS --dim batch=1 --dim sequence=16)
add_custom_command(TARGET classify POST_BUILD
                   COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_PROPERTY:classify,QTUNE_WEIGHTS> $<TARGET_FILE_DIR:classify>
                   VERBATIM)
