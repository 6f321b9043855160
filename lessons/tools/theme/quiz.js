// Un clic sur une réponse la corrige. L'explication attend la bonne, pour laisser chercher.
document.addEventListener("click", (event) => {
  const button = event.target.closest(".quiz button");
  if (!button) return;
  const quiz = button.closest(".quiz");
  const right = button === quiz.querySelectorAll("button")[quiz.dataset.answer];
  button.className = right ? "right" : "wrong";
  quiz.querySelector(".quiz-verdict").textContent = right
    ? "Bonne réponse."
    : "Ce n'est pas cela : essayez encore.";
  if (right) quiz.querySelector(".quiz-explanation").hidden = false;
});
