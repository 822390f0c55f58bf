# A user's project, which knows Taut only as an installed package.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)

find_package(taut 0.1 REQUIRED)
add_executable(user user.cc)
target_link_libraries(user PRIVATE taut::taut)
