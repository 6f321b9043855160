from vitrine.answer.prose import Figure as Figure
