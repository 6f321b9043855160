"""Les exemples : leurs données sont inventées, et le cœur de Vitrine ne les connaît pas."""
