cmake_minimum_required(VERSION 3.28)
project(qtune VERSION 0.1.0 LANGUAGES CXX)

option(QTUNE_TESTS "Build the tests and the virtual GPU" ON)
option(QTUNE_BENCHMARKS "Build the benchmarks" ON)

include(cmake/settings.cmake)
include(cmake/dependencies.cmake)

add_subdirectory(text)
add_subdirectory(tasks)
add_subdirectory(search)
add_subdirectory(runtime)
add_subdirectory(templates)
add_subdirectory(db)
add_subdirectory(tuner)
add_subdirectory(examples)

if(QTUNE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
