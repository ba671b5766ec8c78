-- The threads of the final obligations among the first $opened.
SELECT thread FROM store.final_obligations WHERE number <= $opened;
