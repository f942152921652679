/* -- Accounts: the failures that a runtime keeps, thread by thread --------------------------------
 *
 * One thread's recovery must not hide another's failure. So a thread gets an account when it first
 * fails, marks a buffer or is told of a failure, and oclw_clear_error closes only that account.
 * Marks name their account by its ticket and lapse with it, so clearing visits no buffer and never
 * waits for one. All of it is guarded by rt->lock. */

/* A number for the calling thread. Unlike the system's, it is never given out again. */
static inline long oclw__thread_number(void) {
    static oclw__atomic count;
    static OCLW__THREAD_LOCAL long number;
    if (!number) number = oclw__atomic_add(&count, 1);
    return number;
}

static oclw__account *oclw__account_find(oclw_runtime *rt) {
    long thread = oclw__thread_number();
    OCLW__EACH (oclw__account, account, rt->accounts)
        if (account->thread == thread) return account;
    return NULL;
}

/* This thread's account. With no memory for one, it takes over the runtime's spare. */
static oclw__account *oclw__account_open(oclw_runtime *rt) {
    oclw__account *account = oclw__account_find(rt);
    if (account) return account;
    account = OCLW__NEW(&oclw__malloc, oclw__account, 1);
    if (!account) account = &rt->spare_account;
    account->thread = oclw__thread_number();
    if (account->ticket) return account;
    account->ticket = ++rt->tickets;
    oclw__list_add(&rt->accounts, &account->link);
    return account;
}

static void oclw__account_close(oclw_runtime *rt, oclw__account *account) {
    oclw__list_remove(&rt->accounts, &account->link);
    free(account->message);
    memset(account, 0, sizeof *account);
    if (account != &rt->spare_account) free(account);
}

static oclw__account *oclw__account_of_ticket(oclw_runtime *rt, uint64_t ticket) {
    OCLW__EACH (oclw__account, account, rt->accounts)
        if (account->ticket == ticket) return account;
    return NULL;
}

/* The one with the oldest failure that has not been cleared, or NULL. */
static oclw__account *oclw__account_oldest(oclw_runtime *rt) {
    oclw__account *oldest = NULL;
    OCLW__EACH (oclw__account, account, rt->accounts)
        if (account->status && (!oldest || account->first < oldest->first)) oldest = account;
    return oldest;
}

/* The functions below take the lock themselves. */

/* Records a failure of this thread's, and returns whether to log it. The default log leaves out
 * what follows from an earlier failure or repeats it; *followers is how many to own up to now. */
static bool oclw__account_charge(oclw_runtime *rt, oclw_status status, const char *message,
                                 size_t *followers) {
    uint64_t hash = oclw__hash(message, strlen(message));
    oclw__lock(&rt->lock);
    oclw__account *account = oclw__account_open(rt);
    bool follows = status == OCLW_ERROR_STALE;
    for (size_t i = 0; i < OCLW__COUNT(account->logged); i++)
        follows = follows || hash == account->logged[i];
    follows = follows && account->status && !rt->logger.write;
    *followers = follows ? 0 : account->followers;
    account->followers = follows ? account->followers + 1 : 0;
    if (!follows) account->logged[account->log_count++ % OCLW__COUNT(account->logged)] = hash;
    account->latest = ++rt->tickets;
    if (!account->status) {
        account->status = status;
        account->first = account->latest;
        free(account->message);
        account->message = oclw__copy_string(&oclw__malloc, message);
    }
    oclw__unlock(&rt->lock);
    return !follows;
}

/* Forgets this thread's failures and marks, and the failure that a wait has told it of, unless that
 * thread has failed again since. Returns how many failures the log has yet to count. */
static size_t oclw__account_clear(oclw_runtime *rt) {
    oclw__lock(&rt->lock);
    oclw__account *own = oclw__account_find(rt), *told = NULL;
    size_t followers = own ? own->followers : 0;
    OCLW__EACH (oclw__account, account, rt->accounts)
        if (own && account != own && account->status && account->latest == own->heard)
            told = account;
    if (told) told->status = OCLW_OK;
    if (told && !told->has_marks && !told->heard) oclw__account_close(rt, told);
    if (own) oclw__account_close(rt, own);
    oclw__unlock(&rt->lock);
    return followers;
}

/* A ticket that stands until this thread calls oclw_clear_error. */
static uint64_t oclw__ticket(oclw_runtime *rt) {
    oclw__lock(&rt->lock);
    oclw__account *account = oclw__account_open(rt);
    account->has_marks = true;
    uint64_t ticket = account->ticket;
    oclw__unlock(&rt->lock);
    return ticket;
}

static bool oclw__ticket_stands(oclw_runtime *rt, uint64_t ticket) {
    oclw__lock(&rt->lock);
    bool stands = oclw__account_of_ticket(rt, ticket) != NULL;
    oclw__unlock(&rt->lock);
    return stands;
}

/* Names the failure of this thread's that the runtime keeps; 0 if there is none. */
static uint64_t oclw__failure_number(oclw_runtime *rt) {
    oclw__lock(&rt->lock);
    oclw__account *account = oclw__account_find(rt);
    uint64_t number = account && account->status ? account->first : 0;
    oclw__unlock(&rt->lock);
    return number;
}

static bool oclw__has_failed(oclw_runtime *rt) { return oclw__failure_number(rt) != 0; }

static bool oclw__failure_stands(oclw_runtime *rt, uint64_t number) {
    bool stands = false;
    oclw__lock(&rt->lock);
    OCLW__EACH (oclw__account, account, rt->accounts)
        stands = stands || (account->status && account->first == number);
    oclw__unlock(&rt->lock);
    return stands;
}

/* Adds the likeliest cause to a message: the failure behind this ticket, or else the oldest. */
static void oclw__print_cause(oclw__text *text, oclw_runtime *rt, uint64_t ticket) {
    oclw__lock(&rt->lock);
    const oclw__account *account = oclw__account_of_ticket(rt, ticket);
    if (!account || !account->message) account = oclw__account_oldest(rt);
    if (account && account->message)
        oclw__text_print(text, ". The first failure was: %s", account->message);
    oclw__unlock(&rt->lock);
}
