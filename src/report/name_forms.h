/* Ever briefer ways to write the name of a function, in any language. */
#pragma once

#include <stdbool.h>

/** How much of the brackets is kept, from the most to the least. */
enum name_form {
    NAME_WHOLE,
    NAME_PLAIN_ARGUMENTS, /* std::map<basic_string<char>, int>::at(string const&) const */
    NAME_FLAT_ARGUMENTS,  /* std::map<basic_string<..>, int>::at(string const&) const */
    NAME_NO_PARAMETERS,   /* std::map<basic_string<..>, int>::at(..) */
    NAME_NO_ARGUMENTS,    /* std::map<..>::at(..) */
    NAME_BARE,            /* std::map::at */
};

/** @text, which may hold several names among other words, in @form. The caller frees it. */
char *name_in_form(const char *text, enum name_form form);

/**
 * @text with only the last @kept parts of each qualified name: "..Ledger.settle" for 2. The parts
 * that stand for a closure come on top of those. The caller frees it.
 */
char *name_without_scopes(const char *text, int kept);
