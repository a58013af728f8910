# Without OpenMP the solver still builds, and runs on one thread.
find_package(OpenMP COMPONENTS C)
if(OpenMP_C_FOUND)
  target_link_libraries(${study} PRIVATE OpenMP::OpenMP_C)
endif()
find_package(Threads REQUIRED)
target_link_libraries(${study} PRIVATE Threads::Threads)
# -O2: the kernels are vectorised by hand, and -O3 only bloats their short remainder loops.
target_compile_options(${study} PRIVATE -O2 -fopenmp-simd -fno-math-errno -ffp-contract=fast -Wno-psabi)
target_compile_definitions(${study} PRIVATE _GNU_SOURCE)
target_include_directories(${study} PRIVATE ${CMAKE_CURRENT_LIST_DIR})
