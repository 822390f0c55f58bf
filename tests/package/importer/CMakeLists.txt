cmake_minimum_required(VERSION 3.25)
project(importer_user LANGUAGES CXX)

find_package(taut REQUIRED)
add_executable(user user.cc)
target_link_libraries(user PRIVATE taut::importer)
