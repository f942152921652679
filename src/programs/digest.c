/* -- Digests: 128 bits that tell contents apart, against accidents but not against forgery ----- */

typedef struct {
    uint64_t low, high;
} oclw__digest;

#define OCLW__DIGEST_FORMAT "%016llx%016llx"
#define OCLW__DIGEST_PARTS(digest) \
    (unsigned long long)(digest).high, (unsigned long long)(digest).low

static uint64_t oclw__little_endian(const char *bytes) {
    static const uint16_t one = 1;
    uint64_t word = 0;
    if (*(const unsigned char *)&one)
        memcpy(&word, bytes, sizeof word);
    else
        for (int i = 7; i >= 0; i--) word = word << 8 | (unsigned char)bytes[i];
    return word;
}

/* A later word can undo a change in its lane, but not the trace that it left in the lane's sum. */
static void oclw__digest_blocks(uint64_t lanes[4], uint64_t sums[4], const char *at, size_t count) {
    for (; count; count--)
        for (int i = 0; i < 4; i++, at += 8) {
            uint64_t x = (lanes[i] ^ oclw__little_endian(at)) * 0x9E3779B97F4A7C15u;
            lanes[i] = (x ^ x >> 32) * 0xD6E8FEB86659FD93u;
            sums[i] += lanes[i] ^ lanes[i] >> 29;
        }
}

/* The size counts too, so where one addition ends and the next begins is part of the digest. */
static void oclw__digest_add(oclw__digest *digest, const void *bytes, size_t size) {
    uint64_t lanes[4] = {1, 2, 3, 4}, sums[4] = {size, 0, 0, 0};
    char last[32] = {0};
    size_t rest = size % sizeof last;
    if (rest) memcpy(last, (const char *)bytes + size - rest, rest);
    oclw__digest_blocks(lanes, sums, (const char *)bytes, size / sizeof last);
    oclw__digest_blocks(lanes, sums, last, 1);
    for (int i = 0; i < 4; i++) {
        digest->low = oclw__mix((digest->low ^ lanes[i]) + digest->high);
        digest->high = oclw__mix((digest->high ^ sums[i]) + digest->low);
    }
    digest->low = oclw__mix((digest->low ^ size) + digest->high);
}

static void oclw__digest_add_string(oclw__digest *digest, const char *string) {
    oclw__digest_add(digest, string, strlen(string));
}

/* A number that no other call, thread or process is likely to get. */
static unsigned long long oclw__nonce(void) {
    uint64_t now = oclw__now();
    return oclw__mix(oclw__mix(now ^ oclw__process_id() << 40) ^ (uintptr_t)&now);
}
