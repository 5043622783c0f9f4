/* A program that says when it runs, and ends with its input. A test gives it the name it needs. */
#include <stdio.h>

int main(void) {
  putchar('.');
  fflush(stdout);
  return getchar() != EOF;
}
