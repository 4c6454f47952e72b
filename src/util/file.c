#include "util/file.h"

#include <fcntl.h>
#include <limits.h>

#include "util/cleanup.h"
#include "util/shortage.h"
#include "util/vec.h"

int file_checked(int result)
{
    if (result < 0)
        shortage_note(errno);
    return result;
}

int file_open(int dir_fd, const char *path, int flags)
{
    return file_checked(openat(dir_fd, path, flags | O_CLOEXEC));
}

char *file_read_all(int fd, size_t limit, size_t *size_ret)
{
    AUTO_VEC VEC(char) text = {0};
    for (;;) {
        VEC_RESERVE(&text, 4 * KIB);
        size_t room = MIN(text.capacity - text.count, limit - text.count + 1);
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, text.items + text.count, room));
        if (got < 0) {
            shortage_note(errno);
            return NULL;
        }
        if (got == 0)
            break;
        text.count += got;
        if (text.count > limit) {
            errno = EFBIG;
            return NULL;
        }
    }
    text.items[text.count] = '\0';
    if (size_ret)
        *size_ret = text.count;
    return TAKE(text.items);
}

char *file_read_at(int dir_fd, const char *path, size_t limit, size_t *size_ret)
{
    AUTO_CLOSE int fd = file_open(dir_fd, path, O_RDONLY | O_NOCTTY);
    return fd < 0 ? NULL : file_read_all(fd, limit, size_ret);
}

ssize_t file_read_start(int dir_fd, const char *path, char *buffer, size_t size)
{
    AUTO_CLOSE int fd = file_open(dir_fd, path, O_RDONLY | O_NOCTTY);
    ssize_t got = fd < 0 ? -1 : file_checked((int)TEMP_FAILURE_RETRY(read(fd, buffer, size - 1)));
    buffer[MAX(got, 0)] = '\0';
    return got;
}

ssize_t file_reread_start(int fd, char *buffer, size_t size)
{
    ssize_t got = fd < 0 ? -1 : file_checked((int)pread(fd, buffer, size - 1, 0));
    buffer[MAX(got, 0)] = '\0';
    return got;
}

char *file_read_link(int dir_fd, const char *path)
{
    char destination[PATH_MAX];
    ssize_t length = file_checked((int)readlinkat(dir_fd, path, destination, sizeof(destination)));
    return length < 0 ? NULL : mem_strndup(destination, length);
}

off_t file_skip_hole_backwards(int fd, off_t offset)
{
    /* The kernel only searches forwards. */
    off_t low = 0, high = offset;
    while (low < high) {
        off_t middle = low + (high - low) / 2, data = lseek(fd, middle, SEEK_DATA);
        if (data < 0 && errno != ENXIO)
            return offset;
        if (data < 0 || data >= offset)
            high = middle;
        else
            low = MAX(data, middle) + 1;
    }
    return low;
}

bool file_write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));
        if (put < 0)
            return false;
        done += put;
    }
    return true;
}
