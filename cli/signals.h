/* What the commands that write one file do on a fatal signal. */
#ifndef CLI_SIGNALS_H
#define CLI_SIGNALS_H

/* Makes the signals that end a program first remove the files that it has not finished. */
void clean_up_on_signals(void);

#endif
