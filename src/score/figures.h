/* Writes numbers as printf's %.9g and %.17g do in the C locale. The first is many times faster. */
#ifndef LS_SCORE_FIGURES_H
#define LS_SCORE_FIGURES_H

/* Each may overwrite so many bytes, and gives the end of its text, which it does not terminate. */
enum { LS_FIGURES_ROOM = 48 };

char *ls_write_float(char *to, float value);
char *ls_write_double(char *to, double value);

#endif
