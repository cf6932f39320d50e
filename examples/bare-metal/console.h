#ifndef CONSOLE_H
#define CONSOLE_H

void console_print(const char *text);

#endif
