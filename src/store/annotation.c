#include "store/annotation.h"

#include "report/wording/fixed.h"
#include "report/wording/wording.h"
#include "store/input.h"

enum {
    ANNOTATION_LINK = 1,

    LINK_KIND = 1,
    LINK_PID = 2,
    LINK_SUBJECT = 3,
    LINK_DETAIL = 4,
    LINK_FIX = 5,
    LINK_VALUE = 6,
};

static void put_link(pb_buffer *out, const struct finding *link)
{
    AUTO_VEC pb_buffer record = {0};
    pb_put_text(&record, LINK_KIND, finding_kind_name(link->kind));
    if (link->pid)
        pb_put_number(&record, LINK_PID, pb_zigzag(link->pid));
    pb_put_text(&record, LINK_SUBJECT, link->subject);
    pb_put_text(&record, LINK_DETAIL, link->detail);
    pb_put_text(&record, LINK_FIX, link->fix);
    size_t count = FINDING_VALUE_COUNT;
    while (count && !link->values[count - 1])
        count--;
    for (size_t i = 0; i < count; i++)
        pb_put_number(&record, LINK_VALUE, pb_zigzag(link->values[i]));
    pb_put_nested(out, ANNOTATION_LINK, &record);
}

void annotation_put(pb_buffer *out, unsigned field, const struct finding *finding)
{
    AUTO_VEC pb_buffer links = {0};
    for (; finding && finding->kind != FINDING_TEXT; finding = finding->next)
        put_link(&links, finding);
    pb_put_nested(out, field, &links);
}

/** The kind to which @describe gives @text, or FINDING_TEXT. */
static enum finding_kind find_kind(const char *(*describe)(enum finding_kind), const char *text)
{
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++) {
        const char *candidate = describe(kind);
        if (candidate && strcmp(candidate, text) == 0)
            return kind;
    }
    return FINDING_TEXT;
}

static struct finding take_link(struct finding_pool *pool, struct pb_reader record)
{
    struct finding link = {0};
    AUTO_VEC pb_numbers values = {0};
    for (struct pb_field field; pb_next(&record, &field);) {
        if (field.number == LINK_KIND)
            link.kind = find_kind(finding_kind_name, pb_intern(pb_content(&field), &pool->strings));
        else if (field.number == LINK_PID)
            link.pid = pb_unzigzag(pb_number(&field));
        else if (field.number == LINK_SUBJECT)
            link.subject = pb_intern(pb_content(&field), &pool->strings);
        else if (field.number == LINK_DETAIL)
            link.detail = pb_intern(pb_content(&field), &pool->strings);
        else if (field.number == LINK_FIX)
            link.fix = pb_intern(pb_content(&field), &pool->strings);
        else if (field.number == LINK_VALUE)
            pb_append_numbers(&field, FINDING_VALUE_COUNT, &values);
    }
    for (size_t i = 0; i < MIN(values.count, FINDING_VALUE_COUNT); i++)
        link.values[i] = pb_unzigzag(values.items[i]);
    return link;
}

const struct finding *annotation_take(struct finding_pool *pool, struct pb_reader content)
{
    /* An input of its own keeps damage here from failing the whole file. */
    struct pb_input input = {content.at, NULL};
    content.input = &input;
    AUTO_VEC VEC(struct finding) links = {0};
    bool is_usable = pool->findings.count < READ_MAX_ENTRIES;
    for (struct pb_field field; is_usable && pb_next(&content, &field);) {
        if (field.number != ANNOTATION_LINK)
            continue;
        struct finding link = take_link(pool, pb_content(&field));
        VEC_PUSH(&links, link);
        is_usable = link.kind != FINDING_TEXT && links.count <= ANNOTATION_MAX_LINKS;
    }
    AUTO_ERROR struct error *damage = input.error;
    return is_usable && !damage ? finding_pool_add_chain(pool, links.items, links.count) : NULL;
}

/** The digits of the "(build id 1a2b3c4d)" in @sentence, which the caller frees, or NULL. */
static char *find_build_id(const char *sentence)
{
    static const char opening[] = "(build id ";
    for (const char *at = sentence; (at = strstr(at, opening));) {
        at += strlen(opening);
        size_t length = strspn(at, "0123456789abcdef");
        if (length && at[length] == ')')
            return mem_strndup(at, length);
    }
    return NULL;
}

const struct finding *annotation_infer(struct finding_pool *pool, struct pb_reader sentence)
{
    const char *text = pb_intern(sentence, &pool->strings);
    /* Otherwise a merge would keep equal stacks apart, for reasons that read the same. */
    enum finding_kind kind = find_kind(wording_of_kind, text);
    if (kind != FINDING_TEXT)
        return finding_pool_add(pool, &(struct finding){.kind = kind});
    AUTO_FREE char *build_id = find_build_id(text);
    return finding_pool_add(pool,
                            &(struct finding){FINDING_TEXT, .subject = text, .detail = build_id});
}
