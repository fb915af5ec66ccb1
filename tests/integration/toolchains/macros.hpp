#pragma once

// Macros with ordinary names that Qt and <windows.h> define, and that a program may have before it
// includes a header of ours.

// NOLINTBEGIN
#define emit
#define foreach(variable, container) for (variable : container)
#define forever for (;;)
#define signals public
#define slots

#define max(a, b) (((a) > (b)) ? (a) : (b))
#define min(a, b) (((a) < (b)) ? (a) : (b))
#define far
#define near
#define interface struct
#define small char
#define CALLBACK
#define DELETE 0x00010000L
#define ERROR 0
#define IN
#define OPTIONAL
#define OUT
// NOLINTEND
