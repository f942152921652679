/* -- Files and folders ----------------------------------------------------------------------------
 *
 * Paths are UTF-8. A function that returns an int returns 0 or an errno value.
 *     oclw__file_claim      empties a file and opens it for writing; unless it is `shared`, not
 *                           while another claim has it open. *taken tells that from other failures,
 *                           which are in errno
 *     OCLW__USER_CACHES     pairs of a variable and a folder below its value, best first
 *     oclw__handle_open     opens for reading, without waiting for a pipe's other end
 *     oclw__handle_create   fails if the path exists; only the user can open a `secret` file
 *     oclw__handle_read     like oclw__handle_write, may move fewer bytes than asked
 *     oclw__path_remove     removes a file, a link or an empty folder
 *     oclw__path_replace    renames, in one step even if the target exists
 *     oclw__folder_create   makes one folder, which only the user can enter
 *     oclw__folder_current  is NULL only if memory ran out, and "" if the folder has no name
 *     oclw__folder_list     adds each name in a folder, with its terminator, and counts them */

typedef struct {
    uint64_t size, volume, number; /* the last two tell it from every other file */
    int64_t modified;              /* in seconds, from any origin */
    bool regular, folder;
    bool trusted; /* it is the user's, and nobody else can write to it */
} oclw__path_info;

#define OCLW__MAX_TRANSFER ((size_t)1 << 30)

#ifdef _WIN32

#define OCLW__SEPARATORS "/\\"
#define OCLW__TEMP_VARIABLE "TEMP"
#define OCLW__TEMP_FOLDER "C:/Windows/Temp"
#define OCLW__USER_CACHES "LOCALAPPDATA", "oclw"
typedef HANDLE oclw__handle;

static int oclw__errno_unless(bool done) {
    switch (done ? ERROR_SUCCESS : GetLastError()) {
    case ERROR_SUCCESS: return done ? 0 : EIO;
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_NAME: return ENOENT;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS: return EEXIST;
    case ERROR_ACCESS_DENIED: return EACCES;
    case ERROR_SHARING_VIOLATION: return EBUSY;
    case ERROR_DISK_FULL: return ENOSPC;
    default: return EIO;
    }
}

static bool oclw__path_absolute(const char *path) {
    return path[0] == '/' || path[0] == '\\' || (path[0] && path[1] == ':');
}

static FILE *oclw__file_claim(const char *path, bool shared, bool *taken) {
    oclw__wide wide;
    _doserrno = 0;
    int sharing = shared ? _SH_DENYNO : _SH_DENYWR;
    FILE *file = oclw__widen(&wide, path) ? _wfsopen(wide.text, L"wbN", sharing) : NULL;
    *taken = !file && _doserrno == ERROR_SHARING_VIOLATION;
    return file;
}

static int oclw__handle_get(const char *path, DWORD access, DWORD how, oclw__handle *handle) {
    oclw__wide wide;
    if (!oclw__widen(&wide, path)) return errno;
    DWORD sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    *handle = CreateFileW(wide.text, access, sharing, NULL, how, FILE_FLAG_BACKUP_SEMANTICS, NULL);
    return oclw__errno_unless(*handle != INVALID_HANDLE_VALUE);
}

static int oclw__handle_open(const char *path, oclw__handle *handle) {
    return oclw__handle_get(path, GENERIC_READ, OPEN_EXISTING, handle);
}

/* Access is inherited from the folder, and the user's own folders are private. */
static int oclw__handle_create(const char *path, bool secret, oclw__handle *handle) {
    (void)secret;
    return oclw__handle_get(path, GENERIC_WRITE, CREATE_NEW, handle);
}

static int oclw__handle_close(oclw__handle handle) {
    return oclw__errno_unless(CloseHandle(handle) != 0);
}

static int oclw__handle_read(oclw__handle handle, char *to, size_t size, size_t *moved) {
    DWORD count = 0;
    BOOL done = ReadFile(handle, to, (DWORD)OCLW__MIN(size, OCLW__MAX_TRANSFER), &count, NULL);
    *moved = count;
    return oclw__errno_unless(done != 0);
}

static int oclw__handle_write(oclw__handle handle, const char *from, size_t size, size_t *moved) {
    DWORD count = 0;
    BOOL done = WriteFile(handle, from, (DWORD)OCLW__MIN(size, OCLW__MAX_TRANSFER), &count, NULL);
    *moved = count;
    return oclw__errno_unless(done != 0);
}

static int oclw__handle_query(oclw__handle handle, oclw__path_info *info) {
    BY_HANDLE_FILE_INFORMATION about;
    if (!GetFileInformationByHandle(handle, &about)) return oclw__errno_unless(false);
    FILETIME written = about.ftLastWriteTime; /* in units of 100 ns */
    uint64_t ticks = (uint64_t)written.dwHighDateTime << 32 | written.dwLowDateTime;
    info->size = (uint64_t)about.nFileSizeHigh << 32 | about.nFileSizeLow;
    info->volume = about.dwVolumeSerialNumber;
    info->number = (uint64_t)about.nFileIndexHigh << 32 | about.nFileIndexLow;
    info->modified = (int64_t)(ticks / 10000000);
    info->folder = (about.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
    info->regular = !info->folder;
    info->trusted = true;
    return 0;
}

static int oclw__path_query(const char *path, oclw__path_info *info) {
    oclw__handle handle = NULL;
    int error = oclw__handle_get(path, 0, OPEN_EXISTING, &handle);
    if (error) return error;
    error = oclw__handle_query(handle, info);
    CloseHandle(handle);
    return error;
}

static void oclw__path_remove(const char *path) {
    oclw__wide wide;
    if (oclw__widen(&wide, path) && !DeleteFileW(wide.text)) RemoveDirectoryW(wide.text);
}

static int oclw__path_replace(const char *from, const char *to) {
    oclw__wide wide_from, wide_to;
    if (!oclw__widen(&wide_from, from) || !oclw__widen(&wide_to, to)) return errno;
    BOOL done = MoveFileExW(wide_from.text, wide_to.text, MOVEFILE_REPLACE_EXISTING);
    return oclw__errno_unless(done != 0);
}

static int oclw__folder_create(const char *path) {
    oclw__wide wide;
    if (!oclw__widen(&wide, path)) return errno;
    return oclw__errno_unless(CreateDirectoryW(wide.text, NULL) != 0);
}

/* Links take a privilege here, and the drivers all understand quotes. */
static int oclw__folder_link(const char *folder, const char *link) {
    (void)folder, (void)link;
    return EPERM;
}

static char *oclw__folder_current(const oclw_allocator *heap) {
    oclw__wide wide;
    DWORD size = GetCurrentDirectoryW((DWORD)OCLW__COUNT(wide.text), wide.text);
    return oclw__narrow(heap, size && size < OCLW__COUNT(wide.text) ? wide.text : L"");
}

static uint64_t oclw__process_id(void) { return GetCurrentProcessId(); }

static void oclw__path_touch(const char *path) {
    oclw__handle handle = NULL;
    if (oclw__handle_get(path, FILE_WRITE_ATTRIBUTES, OPEN_EXISTING, &handle)) return;
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    SetFileTime(handle, NULL, NULL, &now);
    CloseHandle(handle);
}

static size_t oclw__folder_list(const char *path, oclw__text *names) {
    oclw__wide wide;
    size_t size = oclw__widen(&wide, path) ? wcslen(wide.text) : SIZE_MAX;
    if (size > OCLW__COUNT(wide.text) - 3) return 0;
    memcpy(wide.text + size, L"\\*", sizeof L"\\*");
    WIN32_FIND_DATAW found;
    HANDLE search = FindFirstFileW(wide.text, &found);
    if (search == INVALID_HANDLE_VALUE) return 0;
    size_t count = 0;
    do {
        char name[MAX_PATH * 3];
        int bytes =
            WideCharToMultiByte(CP_UTF8, 0, found.cFileName, -1, name, sizeof name, NULL, NULL);
        oclw__text_add(names, name, (size_t)bytes);
        count++;
    } while (FindNextFileW(search, &found));
    FindClose(search);
    return count;
}

#else

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utime.h>

/* Strict C hides these too. */
#if defined(O_CLOEXEC)
#define OCLW__CLOEXEC O_CLOEXEC
#elif defined(__O_CLOEXEC)
#define OCLW__CLOEXEC __O_CLOEXEC
#else
#define OCLW__CLOEXEC 0
#endif
#if !defined(__cplusplus) && !(defined(_POSIX_C_SOURCE) && _POSIX_C_SOURCE >= 200112L)
int symlink(const char *, const char *);
#endif
#ifdef LOCK_EX
#define OCLW__LOCK_AT_ONCE (LOCK_EX | LOCK_NB)
#else /* _POSIX_C_SOURCE hides flock on macOS and the BSDs. */
#define OCLW__LOCK_AT_ONCE (2 | 4)
OCLW__LIBC int flock(int, int);
#endif

#define OCLW__SEPARATORS "/"
#define OCLW__TEMP_VARIABLE "TMPDIR"
#ifdef __ANDROID__
#define OCLW__TEMP_FOLDER "/data/local/tmp"
#else
#define OCLW__TEMP_FOLDER "/tmp"
#endif
#ifdef __APPLE__
#define OCLW__USER_CACHES "HOME", "Library/Caches/oclw"
#else
#define OCLW__USER_CACHES "XDG_CACHE_HOME", "oclw", "HOME", ".cache/oclw"
#endif
typedef int oclw__handle;

static int oclw__errno_unless(bool done) {
    int error = errno;
    return done ? 0 : error ? error : EIO;
}

static bool oclw__path_absolute(const char *path) { return path[0] == '/'; }

/* flock, unlike fcntl, also keeps apart two claims from one process. The file is emptied through a
 * second stream, and only once the lock is ours. */
static FILE *oclw__file_claim(const char *path, bool shared, bool *taken) {
    FILE *file = fopen(path, shared ? "wbe" : "abe");
    *taken = file && !shared && flock(fileno(file), OCLW__LOCK_AT_ONCE) && errno == EWOULDBLOCK;
    if (shared) return file;
    FILE *emptied = file && !*taken ? fopen(path, "wbe") : NULL;
    int error = errno;
    if (emptied || file) fclose(emptied ? emptied : file);
    errno = error;
    return emptied ? file : NULL;
}

static int oclw__handle_open(const char *path, oclw__handle *handle) {
    *handle = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | OCLW__CLOEXEC);
    return oclw__errno_unless(*handle >= 0);
}

static int oclw__handle_create(const char *path, bool secret, oclw__handle *handle) {
    *handle = open(path, O_WRONLY | O_CREAT | O_EXCL | OCLW__CLOEXEC, secret ? 0600 : 0666);
    return oclw__errno_unless(*handle >= 0);
}

static int oclw__handle_close(oclw__handle handle) { return oclw__errno_unless(!close(handle)); }

static int oclw__handle_read(oclw__handle handle, char *to, size_t size, size_t *moved) {
    ssize_t count = read(handle, to, OCLW__MIN(size, OCLW__MAX_TRANSFER));
    *moved = count > 0 ? (size_t)count : 0;
    return oclw__errno_unless(count >= 0);
}

static int oclw__handle_write(oclw__handle handle, const char *from, size_t size, size_t *moved) {
    ssize_t count = write(handle, from, OCLW__MIN(size, OCLW__MAX_TRANSFER));
    *moved = count > 0 ? (size_t)count : 0;
    return oclw__errno_unless(count >= 0);
}

static int oclw__stat_result(int failed, const struct stat *about, oclw__path_info *info) {
    if (failed) return oclw__errno_unless(false);
    info->size = (uint64_t)about->st_size;
    info->volume = (uint64_t)about->st_dev;
    info->number = (uint64_t)about->st_ino;
    info->modified = (int64_t)about->st_mtime;
    info->regular = S_ISREG(about->st_mode);
    info->folder = S_ISDIR(about->st_mode);
    info->trusted = about->st_uid == geteuid() && !(about->st_mode & (S_IWGRP | S_IWOTH));
    return 0;
}

static int oclw__handle_query(oclw__handle handle, oclw__path_info *info) {
    struct stat about;
    return oclw__stat_result(fstat(handle, &about), &about, info);
}

static int oclw__path_query(const char *path, oclw__path_info *info) {
    struct stat about;
    return oclw__stat_result(stat(path, &about), &about, info);
}

static void oclw__path_remove(const char *path) { remove(path); }

static int oclw__path_replace(const char *from, const char *to) {
    return oclw__errno_unless(!rename(from, to));
}

static int oclw__folder_create(const char *path) { return oclw__errno_unless(!mkdir(path, 0700)); }

static int oclw__folder_link(const char *folder, const char *link) {
    return oclw__errno_unless(!symlink(folder, link));
}

static char *oclw__folder_current(const oclw_allocator *heap) {
    char path[4096];
    return oclw__copy_string(heap, getcwd(path, sizeof path) ? path : "");
}

static uint64_t oclw__process_id(void) { return (uint64_t)getpid(); }

static void oclw__path_touch(const char *path) { utime(path, NULL); }

static size_t oclw__folder_list(const char *path, oclw__text *names) {
    DIR *folder = opendir(path);
    if (!folder) return 0;
    size_t count = 0;
    for (struct dirent *entry; (entry = readdir(folder)) != NULL; count++)
        oclw__text_add(names, entry->d_name, strlen(entry->d_name) + 1);
    closedir(folder);
    return count;
}

#endif
