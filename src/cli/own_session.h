/*
 * Where the kernel shares the cores among sessions, a tool that was started beside hundreds of busy
 * threads of its own session gets next to none, and without privilege it cannot raise its priority.
 */
#pragma once

/**
 * In that case, return in a child that has a session of its own. The parent passes signals on to it
 * and exits with its status. The child has no controlling terminal, but can still write to it.
 */
void own_session_take_if_crowded(void);
