cmake_minimum_required(VERSION 3.25)
project(exact_division LANGUAGES CXX)

find_package(regraft 0.1 REQUIRED)
add_executable(exact_division exact_division.cpp)
target_link_libraries(exact_division PRIVATE regraft::regraft)
