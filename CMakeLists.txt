cmake_minimum_required(VERSION 3.19...3.31)
project(logscan LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

option(LOGSCAN_PORTABLE "Use no SIMD instructions" OFF)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

# NOMINSIZE: nanobind would otherwise optimise the scanning loops for size.
nanobind_add_module(_kernel NOMINSIZE logscan/scanner/kernel/module.cpp)
target_include_directories(_kernel PRIVATE logscan/scanner/kernel)
target_compile_options(_kernel PRIVATE -Wall -Wextra)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # The kernel is one large unit, in which GCC would run out of its allowance for inlining before the scanning loops.
  target_compile_options(_kernel PRIVATE --param=inline-unit-growth=150)
endif()
if(LOGSCAN_PORTABLE)
  target_compile_definitions(_kernel PRIVATE LOGSCAN_PORTABLE)
endif()
install(TARGETS _kernel LIBRARY DESTINATION logscan/scanner)

# The parser takes a second to make, which a user's first query should not wait for. Its package is left unimported,
# since that needs the kernel.
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/parser)
execute_process(
  COMMAND ${Python_EXECUTABLE} -B -c "
import sys, types
package = sys.modules['logscan.language'] = types.ModuleType('logscan.language')
package.__path__ = ['logscan/language']
from logscan.language.grammar import save_parser
save_parser(sys.argv[1])" ${CMAKE_BINARY_DIR}/parser
  WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}
  COMMAND_ERROR_IS_FATAL ANY)
install(DIRECTORY ${CMAKE_BINARY_DIR}/parser/ DESTINATION logscan/language)
