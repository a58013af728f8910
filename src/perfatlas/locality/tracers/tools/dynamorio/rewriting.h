/* The part of client.c that notices rewritten code. DynamoRIO watches for writes to the pages that code runs
 * from. A JIT that writes through one mapping and runs through another would run its old code, so a block
 * from outside any program or library first compares its bytes. */

static void on_rewritten_code(app_pc start, size_t bytes) {
    void *context = dr_get_current_drcontext();
    dr_mcontext_t registers;
    registers.size = sizeof registers;
    registers.flags = DR_MC_ALL;
    dr_get_mcontext(context, &registers);
    dr_flush_region(start, bytes);
    registers.pc = start;
    dr_redirect_execution(&registers);
}

static bool may_be_rewritten(app_pc code) {
    module_data_t *module = dr_lookup_module(code); /* dr_query_memory_ex would read /proc each time */
    if (module) dr_free_module_data(module);
    return !module;
}

static app_pc end_of_block(void *context, app_pc start, instrlist_t *list) {
    app_pc last = start;
    for (instr_t *each = instrlist_first_app(list); each; each = instr_get_next_app(each))
        if (instr_get_app_pc(each) > last) last = instr_get_app_pc(each);
    return decode_next_pc(context, last);
}

static void emit_code_check(void *context, app_pc start, instrlist_t *list, instr_t *where) {
    app_pc end = end_of_block(context, start, list);
    instr_t *changed = INSTR_CREATE_label(context), *done = INSTR_CREATE_label(context);
    /* No register is held yet. drreg could not restore one of its own on just one of the two paths. */
    reg_id_t base = DR_REG_XCX;
    MUST(drreg_reserve_aflags(context, list, where));
    dr_save_reg(context, list, where, base, SPILL_SLOT_2);
    instrlist_insert_mov_immed_ptrsz(context, (ptr_int_t)start, opnd_create_reg(base), list, where, NULL, NULL);
    for (app_pc at = start; at < end;) {
        bool is_wide = at + sizeof(int) <= end;
        opnd_t code = is_wide ? OPND_CREATE_MEM32(base, at - start) : OPND_CREATE_MEM8(base, at - start);
        opnd_t expected = is_wide ? OPND_CREATE_INT32(*(int *)at) : OPND_CREATE_INT8(*(signed char *)at);
        instrlist_meta_preinsert(list, where, INSTR_CREATE_cmp(context, code, expected));
        instrlist_meta_preinsert(list, where, INSTR_CREATE_jcc(context, OP_jne, opnd_create_instr(changed)));
        at += is_wide ? sizeof(int) : 1;
    }
    instrlist_meta_preinsert(list, where, INSTR_CREATE_jmp(context, opnd_create_instr(done)));
    instrlist_meta_preinsert(list, where, changed);
    dr_restore_reg(context, list, where, base, SPILL_SLOT_2);
    dr_insert_clean_call_ex(context, list, where, on_rewritten_code,
                            DR_CLEANCALL_READS_APP_CONTEXT | DR_CLEANCALL_MULTIPATH, 2,
                            OPND_CREATE_INTPTR(start), OPND_CREATE_INT32(end - start));
    instrlist_meta_preinsert(list, where, done);
    dr_restore_reg(context, list, where, base, SPILL_SLOT_2);
    MUST(drreg_unreserve_aflags(context, list, where));
}

static dr_emit_flags_t check_and_instrument(void *context, void *tag, instrlist_t *list, instr_t *instruction,
                                            instr_t *where, bool for_trace, bool translating, uintptr_t copy,
                                            void *user_data, void *surveyed, void *copy_data) {
    bool is_first;
    drbbdup_is_first_instr(context, instruction, &is_first);
    app_pc start = dr_fragment_app_pc(tag);
    if (is_first && may_be_rewritten(start)) emit_code_check(context, start, list, where);
    return instrument(context, tag, list, instruction, where, for_trace, translating, copy, user_data, surveyed,
                      copy_data);
}
