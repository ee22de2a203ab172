/* The key-value store that a plugin's hosts meet through, as PJRT's callbacks. */
#ifndef LS_BACKEND_PJRT_KEY_CALLBACKS_H
#define LS_BACKEND_PJRT_KEY_CALLBACKS_H

#include "backend/pjrt/plugin.h"

/* The callbacks use whichever store is set when they are called. */
void ls_offer_key_callbacks(PJRT_Client_Create_Args *args);

#endif
