#include "config.h"

#include "cli/top_screen.h"

#include <curses.h>
#include <locale.h>
#include <signal.h>
#include <term.h>

#include "report/text/stack.h"
#include "report/text/terminal.h"
#include "report/text/top.h"
#include "util/text_stream.h"
#include "util/text_width.h"

/* term.h has a macro for every capability. */
#undef columns
#undef lines

#define KEY_ESCAPE 27
#define ESCAPE_DELAY_MS 25
#define MIN_FUNCTION_ROWS 4

struct top_screen {
    SCREEN *terminal;
    sigset_t signal_mask; /* as it was */
    struct top_view *view;
    struct report_options options;
    enum top_order order;
    bool is_paused, shows_stack, shows_help;
    int64_t chosen; /* a tid, or 0 for whichever thread is first */
    size_t first_thread, first_frame;
};

static bool can_draw(void)
{
    int reason;
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) ||
        setupterm(NULL, STDOUT_FILENO, &reason) != OK)
        return false;
    bool can_move = cursor_address != NULL;
    del_curterm(cur_term);
    return can_move;
}

struct top_screen *top_screen_open(struct top_view *view, enum top_order order)
{
    setlocale(LC_CTYPE, "");
    SCREEN *terminal = can_draw() ? newterm(NULL, stdout, stdin) : NULL;
    if (!terminal)
        return NULL;
    struct top_screen *screen = MEM_NEW(struct top_screen);
    *screen = (struct top_screen){
        .terminal = terminal, .view = view, .options = *view->options, .order = order};
    /* Ctrl-\ would end us with the terminal still ours, so it is picked up like a key. */
    sigset_t quit;
    sigemptyset(&quit);
    sigaddset(&quit, SIGQUIT);
    sigprocmask(SIG_BLOCK, &quit, &screen->signal_mask);

    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    top_screen_draw(screen);
    return screen;
}

void top_screen_close(struct top_screen *screen)
{
    endwin();
    delscreen(screen->terminal);
    sigprocmask(SIG_SETMASK, &screen->signal_mask, NULL);
    free(screen);
}

bool top_screen_is_paused(const struct top_screen *screen)
{
    return screen->is_paused;
}

static void draw_line(int row, const char *text, attr_t style)
{
    AUTO_FREE char *fitted = text_fit(text, COLS);
    if (mvaddstr(row, 0, fitted) != ERR || row == LINES - 1)
        mvchgat(row, 0, -1, style, 0, NULL);
}

/** Draw the lines of the table in @stream from @row on, and return the next row. */
static int draw_table(struct text_stream *stream, int row, int highlighted_row)
{
    AUTO_FREE char *text = text_stream_close(stream);
    int first_row = row;
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && rest; row++)
        draw_line(row, line, row == first_row ? A_BOLD : row == highlighted_row ? A_REVERSE : 0);
    return row;
}

/** Where the chosen thread is in the view, or the number of threads if it is gone. */
static size_t find_chosen(const struct top_screen *screen)
{
    size_t position = 0;
    while (screen->chosen && position < screen->view->threads.count &&
           screen->view->threads.items[position].entry->tid != screen->chosen)
        position++;
    return position;
}

/** From the third row on, in at most a third of the screen. Returns the next row. */
static int draw_deadlocks(const struct top_screen *screen)
{
    struct text_stream stream;
    top_view_print_deadlocks(text_stream_open(&stream), screen->view, &screen->options);
    AUTO_FREE char *text = text_stream_close(&stream);
    int row = 2;
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && rest && row < 2 + LINES / 3;
         row++)
        draw_line(row, line, *line ? A_BOLD | A_REVERSE : 0);
    return row;
}

static void draw_tables(struct top_screen *screen)
{
    const struct top_view *view = screen->view;
    if (find_chosen(screen) == view->threads.count)
        screen->chosen = 0;
    size_t chosen = find_chosen(screen);

    int top = draw_deadlocks(screen);
    /* The footer, a gap and two rows of column names. */
    size_t room = MAX(LINES - top - 4, 1);
    size_t function_rows = MIN(MAX(table_row_count(&view->functions), MIN_FUNCTION_ROWS), room / 2);
    size_t rows = MIN(view->threads.count, room - function_rows);
    if (screen->options.top)
        rows = MIN(rows, (size_t)screen->options.top);
    size_t first = MIN(MIN(screen->first_thread, chosen), view->threads.count - rows);
    screen->first_thread = rows && chosen >= first + rows ? chosen + 1 - rows : first;

    struct text_stream stream;
    top_view_print_threads(text_stream_open(&stream), view, screen->first_thread, rows,
                           &screen->options);
    int row = draw_table(&stream, top, top + 1 + (int)(chosen - screen->first_thread));
    table_print(text_stream_open(&stream), &view->functions, room - rows, &screen->options);
    draw_table(&stream, row + 1, -1);
}

static void draw_stack(struct top_screen *screen)
{
    size_t position = find_chosen(screen);
    if (position == screen->view->threads.count) {
        draw_line(2, "The thread has exited.", A_BOLD);
        return;
    }
    const struct profile_thread *thread = screen->view->threads.items[position].entry;
    AUTO_FREE char *title = thread_title(thread);
    AUTO_FREE char *raw =
        mem_printf("stack of %s, %s", title, thread_state_name(thread->state) ?: "");
    AUTO_FREE char *heading = text_printable(raw);
    draw_line(2, heading, A_BOLD);

    struct text_stream stream;
    stack_text_print(text_stream_open(&stream), screen->view->profile, thread->last_stack,
                     &screen->options);
    AUTO_FREE char *text = text_stream_close(&stream);
    AUTO_VEC VEC(const char *) frames = {0};
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && rest;)
        VEC_PUSH(&frames, line);
    size_t rows = MIN((size_t)MAX(LINES - 4, 0), frames.count);
    screen->first_frame = MIN(screen->first_frame, frames.count - rows);
    for (size_t i = 0; i < rows; i++)
        draw_line(3 + (int)i, frames.items[screen->first_frame + i], 0);
}

static void draw_help(void)
{
    static const char *const rows[] = {
        "Up Down, k j   choose a thread, or scroll its stack; also PgUp PgDn Home End",
        "Enter          show that thread's stack; Esc goes back",
        "s              sort the threads by CPU, memory, tid or name",
        "m              rank the functions by CPU time, or by wall time, with waiting",
        "r              reset the functions, which add up over the time in brackets",
        "p, Space       pause the screen; sampling goes on",
        "?, h           this help",
        "q              quit",
        "",
        "CPU is a share of one core, since the last refresh. SELF is the share spent in",
        "a function itself, and TOTAL includes what it calls.",
    };
    for (int i = 0; i < MIN((int)ARRAY_SIZE(rows), LINES - 3); i++)
        draw_line(2 + i, rows[i], 0);
}

static char *list_keys(const struct top_screen *screen)
{
    static const char *const orders[] = {"CPU", "memory", "tid", "name"};
    const struct top_view *view = screen->view;
    const char *pause = screen->is_paused ? "PAUSED  p resume" : "p pause";
    if (screen->shows_help)
        return mem_strdup("q quit  any other key goes back");
    if (screen->shows_stack)
        return mem_printf("%s  q quit  ? help  Esc back  Up/Down scroll", pause);
    return mem_printf("%s  q quit  ? help  Enter stack  m (%s)  s sort (%s)  r reset (%s)", pause,
                      profile_mode_name(view->weight), orders[screen->order],
                      text_duration(view->functions_ns).text);
}

static void draw_footer(const struct top_screen *screen)
{
    AUTO_FREE char *keys = list_keys(screen);
    move(LINES - 1, 0);
    clrtoeol();
    draw_line(LINES - 1, keys, A_REVERSE);
}

void top_screen_draw(struct top_screen *screen)
{
    screen->options.columns = MAX(COLS - 1, 1);
    top_view_sort(screen->view, screen->order);
    erase();
    draw_line(0, screen->view->heading ?: "sampling...", A_BOLD);
    if (screen->shows_help)
        draw_help();
    else if (screen->view->heading)
        (screen->shows_stack ? draw_stack : draw_tables)(screen);
    draw_footer(screen);
    refresh();
}

static void move_by(struct top_screen *screen, int64_t rows)
{
    const struct top_view *view = screen->view;
    if (screen->shows_stack) {
        screen->first_frame = MAX((int64_t)screen->first_frame + rows, 0);
    } else if (view->threads.count) {
        size_t position = MAX((int64_t)find_chosen(screen) + rows, 0);
        screen->chosen = view->threads.items[MIN(position, view->threads.count - 1)].entry->tid;
    }
}

static void toggle_stack(struct top_screen *screen)
{
    move_by(screen, 0); /* stay with this thread when the order changes */
    screen->shows_stack = !screen->shows_stack && screen->chosen;
    screen->first_frame = 0;
}

static int64_t rows_of_key(int key)
{
    switch (key) {
    case KEY_UP:
    case 'k':
        return -1;
    case KEY_DOWN:
    case 'j':
        return 1;
    case KEY_PPAGE:
        return -LINES / 2;
    case KEY_NPAGE:
        return LINES / 2;
    case KEY_HOME:
        return INT32_MIN;
    case KEY_END:
        return INT32_MAX;
    default:
        return 0;
    }
}

static enum top_request press(struct top_screen *screen, int key)
{
    if (screen->shows_help && key != 'q' && key != KEY_RESIZE) {
        screen->shows_help = false;
        top_screen_draw(screen);
        return TOP_CARRY_ON;
    }
    switch (key) {
    case 'q':
        return TOP_QUIT;
    case '?':
    case 'h':
    case KEY_F(1):
        screen->shows_help = true;
        break;
    case 'm':
        screen->is_paused = screen->shows_stack = false;
        return TOP_SWITCH_WEIGHT;
    case 'r':
        screen->is_paused = false;
        return TOP_RESET;
    case 'p':
    case ' ':
        screen->is_paused = !screen->is_paused;
        break;
    case 's':
        screen->order = (screen->order + 1) % TOP_ORDER_COUNT;
        screen->chosen = screen->shows_stack ? screen->chosen : 0;
        break;
    case '\n':
    case KEY_ENTER:
        toggle_stack(screen);
        break;
    case KEY_ESCAPE:
    case KEY_LEFT:
        screen->shows_stack = false;
        break;
    default:
        if (rows_of_key(key))
            move_by(screen, rows_of_key(key));
    }
    top_screen_draw(screen);
    return TOP_CARRY_ON;
}

enum top_request top_screen_poll(struct top_screen *screen)
{
    sigset_t quit;
    sigemptyset(&quit);
    sigaddset(&quit, SIGQUIT);
    if (sigtimedwait(&quit, NULL, &(struct timespec){0}) == SIGQUIT || !isatty(STDIN_FILENO))
        return TOP_QUIT;
    enum top_request request = TOP_CARRY_ON;
    for (int key; request == TOP_CARRY_ON && (key = getch()) != ERR;)
        request = press(screen, key);
    return request;
}
