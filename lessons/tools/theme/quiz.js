// Un clic sur une réponse la corrige. L'explication attend la bonne, pour laisser chercher.
for (const quiz of document.querySelectorAll(".quiz")) {
  quiz.querySelectorAll("button").forEach((button, index) => {
    button.addEventListener("click", () => {
      const right = index === Number(quiz.dataset.answer);
      button.className = right ? "right" : "wrong";
      quiz.querySelector(".quiz-verdict").textContent = right
        ? "Bonne réponse."
        : "Ce n'est pas cela : essayez encore.";
      if (right) quiz.querySelector(".quiz-explanation").hidden = false;
    });
  });
}
