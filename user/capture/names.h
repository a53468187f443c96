/* Turns the kernel side's names into the model's. A zeroed one is empty. */
#pragma once

#include "model/model.h"
#include "records.h"

/* So that memory stays bounded while files come and go, tokens last for two eras of records. */
struct names {
	struct table by_hash;		   /* to ids */
	struct table sent;		   /* the ids defined in this era */
	struct table tokens, older_tokens; /* to ids */
	uint64_t records;
	uint32_t last_id;
};

void names_define(struct names *names, struct model *model, const struct name_record *record,
		  size_t size, uint64_t time_ns);
/* 0 if the token names nothing. */
uint32_t names_id(const struct names *names, uint64_t token);
void names_free(struct names *names);
