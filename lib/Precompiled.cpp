// Gives CMake a target to build Precompiled.h for.
